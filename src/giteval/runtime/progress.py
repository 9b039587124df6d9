"""How far a command has come. The work only updates counts, which a display may read from its own thread."""

import time
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class CallCounts:
    """The calls to the agent, or those to the judges."""

    due: int = 0
    done: int = 0
    errors: int = 0
    cost: float = 0
    priced: int = 0
    unpriced: int = 0
    # The pace leaves out what an earlier process did, and the time in which nothing was due.
    _timed: int = 0
    _seconds: float = 0
    _since: float = 0

    def expect(self, calls: int = 1) -> None:
        if self.done >= self.due:
            self._since = time.monotonic()
        self.due += calls

    def advance(self, latency: float | None = None) -> None:
        moment = time.monotonic()
        # The first call also waited for a library or a model to load, which the rest will not.
        self._seconds += latency if latency and not self._timed else moment - self._since
        self._since = moment
        self._timed += 1
        self.done += 1

    def charge(self, cost: float | None, *, is_error: bool) -> None:
        self.errors += is_error
        if cost is not None:
            self.cost += cost
            self.priced += 1
        elif not is_error:
            self.unpriced += 1

    def seconds_until(self, total: float) -> float | None:
        if self.done >= total:
            return 0
        return (total - self.done) * self._seconds / self._timed if self._timed else None


@dataclass
class Meter:
    agent: CallCounts = field(default_factory=CallCounts)
    judge: CallCounts = field(default_factory=CallCounts)
    # All of the run's attempts, of which `--until-sure` may skip some.
    planned: int = 0
    may_end_early: bool = False
    agent_errors: int = 0
    failing_answers: list[Sized] = field(default_factory=list)
    _is_sending: bool = True

    def begin_sending(self, *, done: int, errors: int, left: int, may_end_early: bool) -> None:
        """Each of a matrix's runs adds its own."""
        self.agent.due += done
        self.agent.done += done
        self.agent_errors += errors
        self.planned += done + left
        self.may_end_early = may_end_early

    def end_sending(self, *, is_stopped: bool) -> None:
        """A run that was stopped still lacks the rest; one that was sure early does not."""
        if self.may_end_early and not is_stopped:
            self.planned = self.agent.done
        self.may_end_early = self._is_sending = False

    @property
    def agent_total(self) -> int:
        return self.planned if self._is_sending else self.agent.done

    @property
    def failed(self) -> int:
        return self.agent_errors + sum(map(len, self.failing_answers))

    @property
    def judge_total(self) -> float:
        """Answers still to come are taken to need the judge as often as those so far."""
        return self.judge.due * max(1, self.agent_total / self.agent.done if self.agent.done else 1)

    @property
    def seconds_left(self) -> float | None:
        agent, judge = self.agent.seconds_until(self.agent_total), self.judge.seconds_until(self.judge_total)
        return None if agent is None or judge is None else max(agent, judge)


_watched: ContextVar[Meter] = ContextVar("meter")


def current_meter() -> Meter:
    """Outside `metering`, this is a new meter that nobody reads."""
    return _watched.get(None) or Meter()


@contextmanager
def metering() -> Iterator[Meter]:
    token = _watched.set(meter := Meter())
    try:
        yield meter
    finally:
        _watched.reset(token)
