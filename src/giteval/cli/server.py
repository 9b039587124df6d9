"""`giteval serve`: the site on 127.0.0.1, with the actions that only a person may take.

It sets no cookie, since a browser would send that to every port. A secret folder in the address lets a page be read.
Writing needs the token, which stays out of the address bar, so that a link or a screenshot cannot give it away.
"""

import logging
import secrets
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, abort, jsonify, redirect, request, send_file, send_from_directory, url_for
from platformdirs import user_cache_path
from pydantic import ValidationError
from werkzeug.serving import BaseWSGIServer, make_server
from werkzeug.wrappers import Response as BaseResponse

from giteval.cli.actions import FORMS, submit, submit_gold
from giteval.engine.review.conflicts import ClashError
from giteval.errors import GitevalError, refusal
from giteval.reports.exports import as_json
from giteval.reports.site.pages import SITE_TEMPLATES
from giteval.store.location import find_store
from giteval.workflows.gold import GoldDesk
from giteval.workflows.report import build_live_page, build_live_record, stored_record

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _mounted(application: WSGIApplication, folder: str) -> WSGIApplication:
    """Moves the secret folder from a request's path to its root, which no error logs."""

    def handle(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        first, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        if slash and _is_secret(first, folder):
            environ |= {"SCRIPT_NAME": f"/{folder}", "PATH_INFO": f"/{rest}"}
        return application(environ, start)

    return handle


def _guard(token: str) -> tuple[Response, int] | None:
    """None lets the request through."""
    # Another name that resolves to 127.0.0.1 is how a web page would reach us.
    port = request.environ["SERVER_PORT"]
    if request.headers.get("Host") not in (f"{HOST}:{port}", f"localhost:{port}"):
        abort(403)
    origin = request.headers.get("Origin")
    is_write = request.method not in ("GET", "HEAD")
    if (origin or is_write) and origin != f"http://{request.headers['Host']}":
        abort(403)
    if _is_secret(request.headers.get("X-Giteval-Token", ""), token) or (request.script_root and not is_write):
        return None
    if request.path == "/locked.js" and not is_write:
        return Response((SITE_TEMPLATES / "locked.js").read_bytes(), mimetype="text/javascript"), 200
    return Response((SITE_TEMPLATES / "locked.html").read_bytes(), mimetype="text/html"), 403


def _application(store: Path | None, site: Path, token: str, last: int | None, desk: GoldDesk) -> Flask:
    app = Flask(__name__, static_folder=None)
    lock = threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = 2**20
    app.before_request(partial(_guard, token))

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(GitevalError)
    def refused(error: GitevalError) -> tuple[Response, int]:
        unseen = {"unseen": error.unseen} if isinstance(error, ClashError) and error.unseen else {}
        problems = (replace(problem, message=problem.on_page or problem.message) for problem in error.problems)
        return jsonify(error=error.code, problems=as_json.problems(problems), **unseen), 409

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> tuple[Response, int]:
        first = error.errors()[0]
        return refused(refusal("usage", request.path.rpartition("/")[2], f"{first['loc']}: {first['msg']}"))

    @app.get("/gold.html")
    def gold() -> Response:
        asked = request.args
        with lock:
            made = desk.page(asked.get("suite"), asked.get("at", 0, int), with_shared=asked.get("shared") == "1")
        return Response(made, mimetype="text/html")

    @app.post("/api/<any(gold, undo_gold):action>")
    def give(action: str) -> Response:
        with lock:
            return jsonify(submit_gold(action, desk, request.get_json()))

    @app.get("/")
    @app.get("/<path:path>")
    def page(path: str = "index.html") -> BaseResponse:
        if path in desk.files:
            return send_file(BytesIO(desk.files[path]), download_name=Path(path).name)
        if store is None:
            return redirect(url_for("gold")) if path == "index.html" else abort(404)
        if path.endswith(".html"):
            with lock:
                # If a cleaner of temporary files has taken it, it must not come back open to others.
                site.mkdir(mode=0o700, exist_ok=True)
                if path.startswith("records/"):
                    build_live_record(store, site, path.removeprefix("records/").removesuffix(".html"))
                else:
                    build_live_page(store, site, path, last=last)
        return send_from_directory(site, path)

    @app.get("/records/<path:path>")
    def record(path: str) -> BaseResponse:
        if path.endswith(".html"):
            return page(f"records/{path}")
        return Response(stored_record(store or abort(404), path) or abort(404), mimetype="application/json")

    @app.post(f"/api/<any({', '.join(FORMS)}):action>")
    def act(action: str) -> Response:
        with lock:
            return jsonify(submit(action, store or abort(404), request.get_json()))

    return app


def _bind(port: int, memo: Path) -> socket.socket:
    """If no port is given, it tries the last one used, since a browser keeps unsaved drafts for one address only."""
    with suppress(OSError, ValueError, OverflowError):
        return socket.create_server((HOST, port or int(memo.read_bytes())))
    try:
        return socket.create_server((HOST, port))
    except OSError:
        raise refusal("refused", "--port", f"cannot listen on port {port}. Leave it out to get a free one.") from None


def listen(
    store: Path | None, site: Path, port: int, last: int | None = None, suite: Path | None = None
) -> tuple[BaseWSGIServer, str]:
    """The server, not yet running, and the address to open. The token is in its fragment, which no request carries."""
    folder, token = secrets.token_hex(16), secrets.token_urlsafe(24)
    desk = GoldDesk(suite, has_store=store is not None)
    application = _mounted(_application(store, site, token, last, desk), folder)
    if store:
        build_live_page(store, site, "index.html", last=last)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    memo = (find_store(store).home if store else user_cache_path("giteval", appauthor=False)) / "serve-port"
    with _bind(port, memo) as listener:
        port = listener.getsockname()[1]
        server = make_server(HOST, port, application, threaded=True, fd=listener.fileno())
    with suppress(OSError):
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_bytes(b"%d" % port)
    return server, f"http://{HOST}:{port}/{folder}/{'gold.html' if suite else ''}#token={token}"
