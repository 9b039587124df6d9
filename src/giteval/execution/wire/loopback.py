"""A WSGI server on loopback, for as long as a run sends."""

import socket
import threading
from collections.abc import Callable

from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

HOST = "127.0.0.1"


class _QuietHandler(WSGIRequestHandler):
    # Or each small piece of a stream would wait for the one before it to be acknowledged.
    disable_nagle_algorithm = True

    def log(self, type: str, message: str, *args: object) -> None:
        """A line would hold the address of a request, and so perhaps a key."""


class LoopbackServer:
    def __init__(self, respond: Callable[[Request], Response], port: int = 0) -> None:
        # Bound here, since werkzeug would exit the process if the port is taken.
        with socket.create_server((HOST, port), backlog=socket.SOMAXCONN) as bound:
            app = Request.application(respond)
            self._server = make_server(HOST, port, app, threaded=True, request_handler=_QuietHandler, fd=bound.fileno())
            self.url = f"http://{HOST}:{bound.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
