"""`giteval serve`: the site on 127.0.0.1, with the actions that only a person may take."""

import logging
import secrets
import socket
import threading
from contextlib import suppress
from pathlib import Path

from flask import Flask, Response, abort, jsonify, request, send_from_directory
from pydantic import ValidationError
from werkzeug.serving import BaseWSGIServer, make_server

from giteval.cli.actions import submit
from giteval.engine.review.conflicts import ClashError
from giteval.errors import GitevalError, refusal
from giteval.reports.exports import as_json
from giteval.store.location import find_store
from giteval.workflows.report import build_live_page, stored_record

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _application(store: Path, site: Path, token: str, last: int | None) -> Flask:
    app = Flask(__name__, static_folder=None)
    lock = threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = 2**20

    @app.before_request
    def guard() -> None:
        # Another name that resolves to 127.0.0.1 is how a web page would reach us.
        port = request.environ["SERVER_PORT"]
        if request.headers.get("Host") not in (f"{HOST}:{port}", f"localhost:{port}"):
            abort(403)
        origin = request.headers.get("Origin")
        is_write = request.method not in ("GET", "HEAD")
        if (origin or is_write) and origin != f"http://{request.headers['Host']}":
            abort(403)
        if is_write and not secrets.compare_digest(request.headers.get("X-Giteval-Token", "").encode(), token.encode()):
            abort(403)

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(GitevalError)
    def refused(error: GitevalError) -> tuple[Response, int]:
        unseen = {"unseen": error.unseen} if isinstance(error, ClashError) and error.unseen else {}
        return jsonify(error=error.code, problems=as_json.problems(error.problems), **unseen), 409

    @app.get("/")
    @app.get("/<path:path>")
    def page(path: str = "index.html") -> Response:
        if path.endswith(".html"):
            with lock:
                build_live_page(store, site, path, last=last)
        return send_from_directory(site, path)

    @app.get("/records/<path:path>")
    def record(path: str) -> Response:
        return Response(stored_record(store, path) or abort(404), mimetype="application/json")

    @app.post("/api/<any(review, conclude, baseline, draw, label):action>")
    def act(action: str) -> Response:
        try:
            with lock:
                return jsonify(submit(action, store, request.get_json()))
        except ValidationError as error:
            raise refusal("usage", action, f"{error.errors()[0]['loc']}: {error.errors()[0]['msg']}") from None

    return app


def _bind(port: int, memo: Path) -> socket.socket:
    """If no port is given, it tries the last one used, since a browser keeps unsaved drafts for one address only."""
    with suppress(OSError, ValueError, OverflowError):
        return socket.create_server((HOST, port or int(memo.read_bytes())))
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise refusal("refused", "--port", f"cannot listen on port {port}. Leave it out to get a free one.") from None


def listen(store: Path, site: Path, port: int, last: int | None = None) -> tuple[BaseWSGIServer, str]:
    """The server, not yet running, and the address to open. The token is in its fragment, which no request carries."""
    token = secrets.token_urlsafe(24)
    build_live_page(store, site, "index.html", last=last)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    memo = find_store(store).home / "serve-port"
    with _bind(port, memo) as listener:
        port = listener.getsockname()[1]
        server = make_server(HOST, port, _application(store, site, token, last), threaded=True, fd=listener.fileno())
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_bytes(b"%d" % port)
    return server, f"http://{HOST}:{port}/#token={token}"
