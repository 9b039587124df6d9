"""Holds an attempt's requests, and answers them from a recording for as long as they are the same."""

import threading
from dataclasses import dataclass, field, replace

from giteval.execution.replay.markers import matched, restored
from giteval.execution.replay.replies import put_together
from giteval.execution.replay.requests import parts_of
from giteval.execution.wire.asking import party_of
from giteval.execution.wire.heard import HeardCall
from giteval.execution.wire.outages import got_no_answer, service_outage
from giteval.records.replay.traffic import Party, RecordedReply, Traffic
from giteval.records.runs import Failure
from giteval.runtime.masking.redaction import Redaction

# Each request repeats the ones before it, and they are held until the attempt is stored.
_MAX_HELD_BYTES = 32 * 2**20
_MAX_REQUESTS = 2000
_READS = ("GET ", "HEAD ", "OPTIONS ")


@dataclass(frozen=True)
class ReplayScript:
    traffic: Traffic
    # The suite's patterns, as they are written.
    redact: list[str] = field(repr=False)


@dataclass
class Tape:
    """The requests of one attempt, in all its turns. It is not masked."""

    calls: list[HeardCall] = field(default_factory=list)
    # Some of them are not among the calls.
    is_cut: bool = False
    # One belonged to no attempt, and may have been this one's.
    has_stray: bool = False
    # The fixture fills or reads a recorded service, so the agent's requests must really reach it.
    has_world_in_service: bool = False
    # The positions in the recording that answered nothing, once the attempt has ended or differed.
    unused: list[int] = field(default_factory=list)

    @property
    def by_party(self) -> list[tuple[HeardCall, Party]]:
        return [(call, call.party) for call in self.calls if call.party]

    @property
    def lacks_calls(self) -> bool:
        return self.is_cut or self.has_stray


class Player:
    def __init__(self, script: ReplayScript | None) -> None:
        self.tape = Tape(unused=list(range(len(script.traffic.requests))) if script else [])
        self._script = script
        self._stored = [script.traffic.parts_of(request) for request in script.traffic.requests] if script else []
        self._redaction = Redaction(script.redact if script else ())
        self._values: dict[str, str] = {}
        self._is_live = script is None
        self._held = 0
        # Past the tape's limits, the requests to a service that are not known to have been answered.
        self._unanswered: list[HeardCall] = []
        self._lock = threading.Lock()

    def take(self, call: HeardCall) -> None:
        """Gives the call its `canned` reply, if there is one."""
        with self._lock:
            self._held += len(call.body or "")
            if self._held > _MAX_HELD_BYTES or len(self.tape.calls) >= _MAX_REQUESTS:
                self.tape.is_cut = self._is_live = True
                if call.party == "service":
                    earlier = [one for one in self._unanswered if got_no_answer(one, "service")]
                    self._unanswered = [*earlier[:_MAX_REQUESTS], call]
                return
            self.tape.calls.append(call)
            if not self._is_live and (party := party_of(call)):
                try:
                    self._is_live = not self._answer(call, party)
                except (KeyError, IndexError, ValueError):
                    self._is_live = True

    def outage(self) -> Failure | None:
        return service_outage([*self.tape.calls, *self._unanswered])

    def ended(self) -> Tape:
        """As plain data, which can cross a process boundary."""
        with self._lock:
            calls = [replace(c, parent=None, party=party) for c in self.tape.calls if (party := party_of(c))]
            is_cut = self.tape.is_cut or sum(len(call.received) for call in calls) > _MAX_HELD_BYTES
            calls = [replace(call, body=None, received=bytearray()) for call in calls] if is_cut else calls
            return replace(self.tape, calls=calls, is_cut=is_cut, unused=list(self.tape.unused))

    def _answer(self, call: HeardCall, party: Party) -> bool:
        assert self._script is not None
        requests, sent = self._script.traffic.requests, parts_of(call, party)
        fitting = {
            position: values
            for position in self.tape.unused
            if requests[position].party == party
            and (values := matched(self._stored[position], sent, self._values, self._redaction)) is not None
        }
        # Two requests that differ only behind their masks cannot be told apart.
        if len({requests[position].sent for position in fitting}) != 1 or self._is_early(position := min(fitting)):
            return False
        if (reply := requests[position].reply) and not (party == "service" and self.tape.has_world_in_service):
            call.canned = put_together(_restored(reply, fitting[position]))
        call.recorded, self._values = requests[position], fitting[position]
        self.tape.unused.remove(position)
        return True

    def _is_early(self, position: int) -> bool:
        """A service has state, so a request that came after a change of it is not the same before that change."""
        assert self._script is not None
        requests = self._script.traffic.requests
        return requests[position].party == "service" and any(
            requests[other].party == "service"
            and not (requests[other].at_once and requests[position].at_once)
            and not all(self._stored[one][0].startswith(_READS) for one in (other, position))
            for other in self.tape.unused
            if other < position
        )


def _restored(reply: RecordedReply, values: dict[str, str]) -> RecordedReply:
    texts = {name: [restored(text, values) for text in getattr(reply, name) or ()] for name in ("reply", "text")}
    return reply.model_copy(update=texts)
