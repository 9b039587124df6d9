"""What a service gives in one turn comes back in the next, and never in another attempt."""

import uuid

import pytest

from support.providers import streamed
from support.server import Reply

TALK = {"id": "a", "turns": [{"user": "one"}, {"user": "two"}, {"user": "three"}], "expected": "one two three"}
ASKS = {"input": "{{ input }}"}


@pytest.mark.parametrize(
    ("http", "given", "taken"),
    [
        ({}, lambda own: ({"conversation_id": own}, {}), lambda request: request.body.get("conversation_id")),
        (
            {"request": ASKS | {"conversation_id": ""}},
            lambda own: ({"conversation_id": own, "event": "message"}, None),
            lambda request: request.body["conversation_id"],
        ),
        (
            {"request": ASKS | {"previous": "{{ thread }}"}, "carry": {"thread": "meta.id"}},
            lambda own: ({"meta": {"id": own}}, {}),
            lambda request: request.body.get("previous", "absent").replace("absent", ""),
        ),
        (
            {"carry": {"s": "header:X-Session"}},
            lambda own: ({}, {"X-Session": own}),
            lambda r: r.headers.get("x-session"),
        ),
        (
            {"headers": {"Cookie": "team=7"}},
            lambda own: ({}, {"Set-Cookie": f"sid={own}; Path=/"}),
            lambda request: request.headers["cookie"].removeprefix("team=7").removeprefix("; sid="),
        ),
    ],
    ids=["conversation_id", "streamed", "path", "header", "cookie"],
)
def test_it_is_carried_within_the_attempt_alone(project, server, http, given, taken):
    talks = {}

    def serve(request):
        own = taken(request) or uuid.uuid4().hex
        is_new = own not in talks
        talks.setdefault(own, []).append(request.body["input"])
        fields, headers = given(own) if is_new else ({}, {})
        body = {"answer": " ".join(talks[own]), **fields}
        return streamed([body]) if headers is None else Reply(body, headers=headers)

    server.script = serve
    project.suite([TALK], agent={"http": {"url": server.url, **http}}, attempts=4)
    assert (project.run(code=0)["passes"], len(talks)) == (4, 4)
    assert len({request.headers["traceparent"].split("-")[1] for request in server.requests}) == 4
