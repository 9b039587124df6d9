"""A loopback server that stands for an HTTP agent or a model provider. Only its replies are scripted."""

import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP, HANG = object(), object()


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float = field(default_factory=time.monotonic)

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    def all(self, tag):
        return [text for _, text in re.findall(rf"(?s)<{tag}-(\w{{8}})>\n(.*?)\n</{tag}-\1>", self.prompt)]

    def shown(self, tag):
        return self.all(tag)[0]


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


def chat(content, finish_reason="stop", model="scripted", **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content, **message},
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"id": "x", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def verdict(score, reason="scripted"):
    return chat(json.dumps({"reason": reason, "score": score}))


def winner(name, reason="scripted"):
    return chat(json.dumps({"reason": reason, "winner": name}))


def error(status, code="error", message="scripted failure", **headers):
    return Reply({"error": {"message": message, "type": code, "code": code}}, status, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        owner = self.server.owner
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, json.loads(data or "{}"))
        owner.requests.append(request)
        reply = owner.script(request)
        if reply is HANG:
            owner.closing.wait(60)
        if reply is HANG or reply is DROP:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if isinstance(reply.body, Iterator):
            self.send_in_chunks(reply)
            return
        is_text = isinstance(reply.body, str)
        payload = (
            reply.body
            if isinstance(reply.body, bytes)
            else (reply.body if is_text else json.dumps(reply.body)).encode()
        )
        self.send_response(reply.status)
        headers = {"Content-Type": "text/plain" if is_text else "application/json", "Content-Length": len(payload)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(payload)

    def send_in_chunks(self, reply):
        self.send_response(reply.status)
        for name, value in (reply.headers | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in reply.body:
            if chunk is DROP:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_PATCH = do_POST

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A client that gave up is what several tests are about."""


class Server:
    def __init__(self):
        self.requests = []
        self.script = lambda request: verdict(1)
        self.closing = threading.Event()
        self._listener = _Listener(("127.0.0.1", 0), _Handler)
        self._listener.owner = self
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def in_turn(self, *replies):
        """The last reply repeats."""
        waiting = list(replies)
        self.script = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def judge(self, **settings):
        return {"model": "openai/scripted", "api_base": f"{self.url}/v1", "backoff": 0.01, "jitter": 0, **settings}

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()
