"""Goes on with a run only as far as the gate asks."""

import threading

from giteval.analysis.gate.decision import Gate
from giteval.engine.gate.inputs import JobRules, gate_so_far
from giteval.engine.revision.draft import Draft, evaluation_so_far
from giteval.engine.revision.scoring import DraftScorer
from giteval.engine.run.sending import Sender
from giteval.execution.driver import INTERRUPTED
from giteval.records.settings import GateSettings
from giteval.store import catalog


def send_until_sure(
    draft: Draft, rules: GateSettings, sender: Sender, scorer: DraftScorer, stop: threading.Event, job: JobRules | None
) -> None:
    """Leaves the draft short if the gate was sure before N."""
    parent = draft.parent
    baseline = catalog.sole_baseline(draft.store, parent.run.scope)

    def look() -> Gate:
        sender.send_what_replays()
        scorer.finish()
        return gate_so_far(draft.store, baseline, evaluation_so_far(draft), rules, job)

    draft.is_short = True
    # What an earlier process lost comes first.
    sender.send({attempt.case: attempt.slot for attempt in sorted(draft.attempts.values(), key=lambda a: a.slot)})
    while (gate := look()).wanted and not stop.is_set() and (sender.send(gate.wanted) or sender.send()):
        pass
    if stop.is_set():
        sender.stopped = INTERRUPTED
    draft.is_short = gate.after.is_short and not (gate.wanted or sender.stopped)
    draft.ruled_out = None if sender.stopped else gate.ruled_out
