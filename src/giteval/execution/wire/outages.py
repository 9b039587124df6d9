"""Which requests met an outage, whatever the agent's framework made of that."""

from collections.abc import Sequence

from giteval.execution.wire.asking import party_of
from giteval.execution.wire.heard import HeardCall
from giteval.records.replay.traffic import Party
from giteval.records.runs import Failure
from giteval.runtime.llm.failures import MAX_SAID, http_failure, is_outage, is_transient


def got_no_answer(call: HeardCall, party: Party) -> bool:
    if call.failure or call.status is None:
        return True
    if party == "service" or call.status < 400:
        return is_transient(call.status)
    return is_outage(failure_of(call))


def failure_of(call: HeardCall, prompt: str = "") -> Failure:
    """For a reply whose status is an error's."""
    said = call.received[:MAX_SAID].decode(errors="replace")
    return http_failure(call.status or 0, call.headers, said, prompt)


def service_outage(calls: Sequence[HeardCall]) -> Failure | None:
    """Of a host in `agent.record`. A failure that a retry mended before any model heard of it is none."""
    for position, call in enumerate(calls):
        has_failed = call.party == "service" and got_no_answer(call, "service")
        if has_failed and party_of(call) == "service" and not _is_mended(call, calls[position + 1 :]):
            where = f"{call.method} {call.host}{call.path}"
            if call.failure or call.status is None:
                return Failure(type=call.failure or "Timeout", message=f"{where} got no reply")
            failure = failure_of(call)
            return failure.model_copy(update={"message": f"{where}: {failure.message}", "setup": False})
    return None


def _is_mended(failed: HeardCall, later: Sequence[HeardCall]) -> bool:
    """A body that was streamed is unknown, so no request counts as its retry."""
    for call in later:
        if failed.body is not None and (call.method, call.url, call.body) == (failed.method, failed.url, failed.body):
            if not got_no_answer(call, "service"):
                return True
        elif party_of(call) != "service":
            break
    return False
