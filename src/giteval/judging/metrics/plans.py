"""Runs a metric's tracks and merges them into the fields of a judgment."""

from collections.abc import Callable
from statistics import fmean

from giteval.analysis.calibration import version_label
from giteval.analysis.scorecard import TRACKS_APART, are_apart
from giteval.judging.checks import CHECKER
from giteval.judging.metrics import cost, retrieval
from giteval.judging.metrics.base import Measure, NotApplicableError, PendingError, Subject
from giteval.judging.metrics.judged import TRACKS, Asking
from giteval.judging.panel import Panel, Plan
from giteval.judging.questions import Consensus, JudgeInput, Question, ask, consensus
from giteval.judging.sample import JUDGE_READS
from giteval.records.base import Json
from giteval.records.definitions import Definitions
from giteval.records.judgments import Track
from giteval.records.metrics import METRICS
from giteval.records.settings import Merge

METRIC_ROUNDS = 3
Rule = Callable[[Subject], Measure]

RULES: dict[str, Rule] = retrieval.RULES | cost.RULES
_MERGES: dict[str, Callable[[list[float]], float]] = {"max": max, "min": min, "avg": fmean}
_RETRIEVAL_READS = ("contexts", "fused_context", "entities", "expected", "expected_entities", "aliases", "sources")


def reads(name: str) -> tuple[str, ...]:
    """The fields that a built-in or rubric metric can depend on."""
    special = {
        "source_grounded": ("answer", "citations", "sources"),
        "token_efficiency": ("answer", "expected"),
        "end_to_end_norm": ("latency",),
        "multi_hop_accuracy": (*JUDGE_READS, "multi_hop"),
    }
    by_dimension = {"A": _RETRIEVAL_READS, "D": ("timings", "counters", "step_totals", "trace_status")}
    return special.get(name) or by_dimension.get(METRICS[name].dimension if name in METRICS else "", JUDGE_READS)


def _attempted(compute: Callable[[], Measure]) -> Track:
    try:
        score, reason, evidence, call = compute()
    except NotApplicableError as error:
        return Track(state="not_applicable", reason=str(error))
    except PendingError as error:
        return Track(state="pending", reason=str(error))
    return Track(state="scored", score=score, reason=reason, evidence=evidence, call=call)


def merge(tracks: dict[str, Track], policy: Merge) -> Track:
    """A pending track leaves the result pending, since its score could have decided it."""
    named = policy.removesuffix("_only")
    used = [tracks[named]] if named in tracks else list(tracks.values())
    for state in ("pending", "scored", "not_applicable"):
        if found := [track for track in used if track.state == state]:
            break
    scores = [track.score for track in found if track.score is not None]
    if len(scores) < 2:
        return found[0]
    reason = "; ".join(f"{name} {track.score:.2f}: {track.reason}" for name, track in tracks.items())
    return Track(state="scored", score=_MERGES[policy](scores), reason=f"{policy} of {reason}")


def _llm_track(definitions: Definitions, name: str, subject: Subject) -> Track | tuple[Asking, Question]:
    judge, custom = definitions.judge, definitions.suite.scorecard.custom.get(name)
    if judge is None:
        return Track(state="not_applicable", reason="the suite has no judge")
    try:
        asking = Asking(JudgeInput.of(subject.sample, custom.rubric)) if custom else TRACKS[name](subject)
    except NotApplicableError as error:
        return Track(state="not_applicable", reason=str(error))
    if isinstance(asking, Measure):
        return Track(state="scored", score=asking.score, reason=asking.reason)
    prompt = definitions.metric_prompt(name) or ""
    return asking, ask(judge, prompt, asking.shown, judge.rounds or METRIC_ROUNDS, asking.read)


def plan_metric(definitions: Definitions, name: str, subject: Subject, rule: Rule | None, version: str = "") -> Plan:
    tracks = {"rule": _attempted(lambda: rule(subject))} if rule else {}
    prompt, judge = definitions.metric_prompt(name), definitions.judge
    # With no judge, a rule track stands alone.
    llm = _llm_track(definitions, name, subject) if prompt and (judge or not rule) else None
    if isinstance(llm, Track):
        tracks["llm"] = llm
    version = version or f"{name}/{CHECKER}"
    if not isinstance(llm, tuple):
        return Plan([], lambda _: _fields(tracks, definitions.suite.scorecard.merge, version, None))
    asking, question = llm

    def decide(panel: Panel | None) -> dict[str, Json]:
        assert judge is not None
        derive = (lambda reading: asking.when_cut(asking.derive(reading))) if question.cut else asking.derive
        result = consensus(judge, question, panel.calls(question) if panel else [], derive)
        state = "pending" if result.pending else "not_applicable" if result.score is None else "scored"
        heard = Track(state=state, score=result.score, reason=result.reason, evidence=result.details)
        label = f"{version} {version_label(judge, prompt or '')}"
        return _fields(tracks | {"llm": heard}, definitions.suite.scorecard.merge, label, result)

    return Plan([question], decide)


def _fields(tracks: dict[str, Track], policy: Merge, version: str, heard: Consensus | None) -> dict[str, Json]:
    merged, warnings = merge(tracks, policy), list(heard.warnings) if heard else []
    if len(tracks) == 2 and are_apart(tracks["rule"].score, tracks["llm"].score):
        warnings.append(f"The rule and LLM tracks are more than {TRACKS_APART} apart.")
    return {
        "by": "judge" if heard else "checker",
        "version": version,
        "verdict": merged.state,
        "score": merged.score,
        "reason": merged.reason,
        "tracks": tracks,
        "warnings": warnings or None,
        **({"model": heard.model, "rounds": heard.rounds, "iqr": heard.iqr} if heard else {}),
    }
