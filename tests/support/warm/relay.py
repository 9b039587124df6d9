"""Stands in for a forked process: hands over its streams and signals, and ends as that one does."""

# `signal` and `socket` would double the time to start.
import _signal
import _socket
import marshal
import os
import sys


def relay(address, arguments):
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    # As bytes, since the other side may have another locale.
    arguments = [os.fsencode(argument) for argument in (*arguments, *sys.argv[1:])]
    connection.sendall(marshal.dumps((arguments, os.getcwdb(), dict(os.environb))))
    with open(connection.fileno(), "rb", closefd=False) as replies:
        forked = int(replies.readline())
        for number in (_signal.SIGINT, _signal.SIGTERM):
            _signal.signal(number, lambda received, _: os.kill(forked, received))
        code = int(replies.readline())
    if code < 0:
        if -code != _signal.SIGKILL:
            _signal.signal(-code, _signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
