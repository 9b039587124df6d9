"""What one attempt sends to a service from turn to turn: its trace, its cookies, and the ids that it was given."""

import hashlib
import secrets

import httpx

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.json_paths import path_keys, value_at

CARRIED_BY_DEFAULT = {"conversation_id": "conversation_id"}
_IN_A_HEADER = "header:"


class ServiceSession:
    def __init__(self, session_id: str, carry: dict[str, str]) -> None:
        self.id = session_id
        self.trace = hashlib.sha256(session_id.encode()).hexdigest()[:32]
        self.paths = {name: path_keys(path) for name, path in carry.items() if not path.startswith(_IN_A_HEADER)}
        # Each is empty until the service has given it.
        self.values: dict[str, Json] = dict.fromkeys(carry, "")
        self._headers = {n: path.removeprefix(_IN_A_HEADER).strip() for n, path in carry.items() if n not in self.paths}
        self._cookies: httpx.Cookies | None = None

    def with_carried(self, body: Json, template: Json) -> Json:
        """A value that the template does not place goes at the top of the body, under its name."""
        if not isinstance(body, dict):
            return body
        places = as_text(list((template or {}).values()))
        known = {name: self.values[name] for name in self.paths if self.values[name]}
        body = body | {name: value for name, value in known.items() if name not in places and not body.get(name)}
        # Few services take empty text for "none yet".
        unset = [name for name, value in self.values.items() if not value]
        is_unset = {key for key, value in (template or {}).items() if any(name in as_text(value) for name in unset)}
        return {key: value for key, value in body.items() if value != "" or key not in is_unset}

    def prepare(self, request: httpx.Request) -> str:
        """Gives the id of the span that the service's own are to continue."""
        caller = secrets.token_hex(8)
        request.headers.setdefault("traceparent", f"00-{self.trace}-{caller}-01")
        request.headers.update(
            {header: self.values[name] for name, header in self._headers.items() if self.values[name]}
        )
        if self._cookies:
            # A jar adds nothing to a request that has the header already.
            written = request.headers.pop("cookie", None)
            self._cookies.set_cookie_header(request)
            if joined := "; ".join(filter(None, (written, request.headers.get("cookie")))):
                request.headers["cookie"] = joined
        return caller

    def take_headers(self, response: httpx.Response) -> None:
        self.values |= {name: value for name, key in self._headers.items() if (value := response.headers.get(key))}
        if "set-cookie" in response.headers:
            self._cookies = self._cookies or httpx.Cookies()
            self._cookies.extract_cookies(response)

    def take_body(self, reply: Json) -> None:
        self.values |= {name: value for name, path in self.paths.items() if (value := value_at(reply, path))}
