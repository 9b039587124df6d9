"""Joins what the agent reported with what its trace shows. Its own report is the best witness of its tool calls."""

from collections import Counter
from typing import cast

from giteval.execution.fields import AttemptFields
from giteval.execution.replies.reading import unknown_calls
from giteval.execution.session import Recording
from giteval.execution.traces.assembly import AssembledTrace
from giteval.records.base import Json
from giteval.runtime.messages.tool_calls import marked_at_once, with_moments
from giteval.wording import listed

_OF_CALLS = ("tools", "tool_calls", "unconfirmed_calls")
_LEFT_OUT = "The reply's tool calls leave out {}, whose result the agent sent to its model. The reply was believed."
_Calls = list[dict[str, Json]]


def _names(calls: _Calls) -> list[str]:
    return [call["name"] for call in calls]


def _beyond(calls: _Calls, known: _Calls) -> _Calls:
    """Those of `calls` for which `known` has no counterpart."""
    left = list(calls)
    for is_same in (lambda a, b: a.get("args") == b.get("args"), lambda a, b: True):
        unmatched = []
        for call in known:
            twin = next((other for other in left if other["name"] == call["name"] and is_same(other, call)), None)
            left.remove(twin) if twin else unmatched.append(call)
        known = unmatched
    return left


def _with_the_rest(told: _Calls, trace: AssembledTrace, *, is_last_message: bool) -> AttemptFields:
    """Messages are those of one agent. The trace also has the calls of any that it ran as a tool."""
    traced = trace.fields
    if traced.get("trace_status") == "partial" and traced.get("tool_calls") is None:
        more = _beyond([{"name": name} for name in traced.get("tools", ())], told)
        if more or is_last_message:
            return {"tool_calls": told} | unknown_calls(_names(told + more))
    seen = traced.get("tool_calls", [])
    more, unseen = _beyond(seen, told), _beyond(told, seen)
    calls = seen + marked_at_once((None, call) for call in unseen) if more else told
    doubted = _beyond(trace.unconfirmed, unseen)
    fields: AttemptFields = {"tools": _names(calls), "tool_calls": calls}
    return fields | {"unconfirmed_calls": doubted} if doubted else fields


def _calls(reported: AttemptFields, trace: AssembledTrace, recording: Recording) -> AttemptFields:
    traced = cast(AttemptFields, {key: value for key, value in trace.fields.items() if key in _OF_CALLS})
    told, seen = reported.get("tool_calls"), traced.get("tools", [])
    if "unconfirmed_calls" in reported:
        return unknown_calls(list((Counter(reported.get("tools", ())) | Counter(seen)).elements()))
    if told is None:
        return {"tools": reported["tools"]} if "tools" in reported else traced
    if lacking := reported.get("calls_may_lack"):
        return _with_the_rest(told, trace, is_last_message=lacking == "earlier")
    names = reported.get("tools", _names(told))
    is_covered = Counter(names) == Counter(seen) or (trace.traced and Counter(names) <= Counter(trace.traced))
    if seen and is_covered and all(call.keys() == {"name"} for call in told):
        # It gave only the names of calls that the trace has in full.
        return traced if "tool_calls" in traced and names != seen else {"tools": names} | _only_calls(traced)
    if left_out := set(seen) - set(names) - set(trace.traced):
        recording.notes.append(_LEFT_OUT.format(listed(sorted(left_out))))
    return {"tools": names, "tool_calls": _with_traced_moments(told, traced.get("tool_calls", []))}


def _with_traced_moments(told: _Calls, seen: _Calls) -> _Calls:
    """A plain list does not say which calls were made at once. A trace of the same calls does."""
    if len(told) != len(seen) or any("at_once_with" in call for call in told):
        return told
    moments = [moment for moment, _ in with_moments(seen)]
    is_same = Counter(zip(moments, _names(told), strict=True)) == Counter(zip(moments, _names(seen), strict=True))
    return marked_at_once(zip(moments, told, strict=True)) if is_same else told


def _only_calls(traced: AttemptFields) -> AttemptFields:
    return {"tool_calls": traced["tool_calls"]} if "tool_calls" in traced else {}


def best_account(reported: AttemptFields, trace: AssembledTrace, recording: Recording) -> AttemptFields:
    if not (trace.fields or reported.keys() & _OF_CALLS):
        return reported
    others = {
        key: value for key, value in (trace.fields | reported).items() if key not in (*_OF_CALLS, "calls_may_lack")
    }
    return cast(AttemptFields, others) | _calls(reported, trace, recording)
