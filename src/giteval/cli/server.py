"""`giteval serve`: the site on 127.0.0.1, with the actions that only a person may take."""

import logging
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from flask import Flask, Response, abort, jsonify, request, send_from_directory
from pydantic import ValidationError
from werkzeug.serving import BaseWSGIServer, make_server

from giteval.errors import GitevalError, refusal
from giteval.records.base import Frozen
from giteval.records.diagnoses import Layer
from giteval.reports import as_json
from giteval.workflows.baseline import set_baseline
from giteval.workflows.diagnose import conclude
from giteval.workflows.report import build
from giteval.workflows.review import Ruling, review

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Action(Frozen):
    # With its revision, so that nobody acts on a page that is out of date.
    run: str
    reason: str


class _Review(_Action):
    case: str
    attempts: str
    criterion: str
    verdict: Literal["pass", "fail"]


class _Conclusion(_Action):
    case: str
    attempt: int | None = None
    layer: Layer


class _Acceptance(_Action):
    allow_uncalibrated: bool = False


def _review(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Review.model_validate(fields)
    slots = [int(slot) for slot in asked.attempts.split() if slot.isdecimal()] or [0]
    made = review(
        asked.run, [Ruling(asked.case, slot, asked.criterion, asked.verdict, asked.reason) for slot in slots], store
    )
    return {"run": made.evaluation.name, "commit": made.commit.id, "notices": made.notices}


def _conclude(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Conclusion.model_validate(fields)
    made = conclude(asked.run, store, case=asked.case, attempt=asked.attempt, layer=asked.layer, reason=asked.reason)
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


def _accept(store: Path, fields: Any) -> dict[str, Any]:
    asked = _Acceptance.model_validate(fields)
    made = set_baseline(asked.run, store, reason=asked.reason, allow_uncalibrated=asked.allow_uncalibrated)
    return {"run": asked.run, "commit": made.commit.id, "notices": made.notices}


_ACTIONS: dict[str, Callable[[Path, Any], dict[str, Any]]] = {
    "review": _review,
    "conclude": _conclude,
    "baseline": _accept,
}


def _application(store: Path, site: Path, token: str, last: int | None) -> Flask:
    app, lock = Flask(__name__, static_folder=None), threading.Lock()
    app.config["MAX_CONTENT_LENGTH"] = 2**20

    @app.before_request
    def guard() -> None:
        # Another name that resolves to 127.0.0.1 is how a web page would reach us.
        port = request.environ["SERVER_PORT"]
        if request.headers.get("Host") not in (f"{HOST}:{port}", f"localhost:{port}"):
            abort(403)
        origin, is_write = request.headers.get("Origin"), request.method not in ("GET", "HEAD")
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
        return jsonify(error=error.code, problems=as_json.problems(error.problems)), 409

    @app.get("/")
    @app.get("/<path:path>")
    def page(path: str = "index.html") -> Response:
        if path.endswith(".html"):
            with lock:
                build(store, site, last=last, live=True)
        return send_from_directory(site, path)

    @app.post("/api/<any(review, conclude, baseline):action>")
    def act(action: str) -> Response:
        try:
            with lock:
                return jsonify(_ACTIONS[action](store, request.get_json()))
        except ValidationError as error:
            raise refusal("usage", action, f"{error.errors()[0]['loc']}: {error.errors()[0]['msg']}") from None

    return app


def listen(store: Path, site: Path, port: int, last: int | None = None) -> tuple[BaseWSGIServer, str]:
    """The server, not yet running, and the address to open. The token is in its fragment, which no request carries."""
    token = secrets.token_urlsafe(24)
    build(store, site, last=last, live=True)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    try:
        server = make_server(HOST, port, _application(store, site, token, last), threaded=True)
    except SystemExit:
        raise refusal("refused", "--port", f"cannot listen on port {port}. Leave it out to get a free one.") from None
    return server, f"http://{HOST}:{server.server_port}/#token={token}"
