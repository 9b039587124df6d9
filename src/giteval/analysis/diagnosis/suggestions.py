"""Orders the evidence on each attempt that did not pass, the earliest cause in the chain first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from giteval.analysis.diagnosis import conduct, inside, outside
from giteval.analysis.diagnosis.facts import Facts, flat
from giteval.analysis.diagnosis.parting import Parting, parting
from giteval.analysis.evaluation import Evaluation
from giteval.analysis.lineage import not_superseded
from giteval.records.diagnoses import Conclusion, Finding, Layer, Suggestion
from giteval.records.runs import Context
from giteval.wording import preview

# Raised whenever the rules would say something else of an attempt that a release could have stored.
RULES = 3
LAYERS: tuple[Layer, ...] = get_args(Layer)
_INSIDE = (
    inside.retrieval,
    inside.agent_loop,
    inside.prompt,
    inside.model,
    conduct.conversation,
    inside.slowest,
    inside.citation,
)


def _lacking(facts: Facts) -> Finding:
    if facts.has_whole_trace:
        wanted = "the model's call as a step" if not facts.steps("model") else "`sources` or `entities` in the case"
        text = f"The trace shows no fault that can be named. Next time, record {wanted}."
    elif facts.trace:
        text = "The trace is partial. Next time, close every step, capture prompts, and keep within the trace's limits."
    elif facts.attempt.trace:
        text = "The trace was withheld and is not on this machine. Next time, set `policy.keep_traces: all`."
    else:
        text = (
            "There is no trace. Next time, record retrievals and model calls with `session.step`, "
            "or send OpenTelemetry spans as `spans` in the reply."
        )
    error = f"The agent failed with {preview(str(facts.attempt.error), 200)}. " if facts.attempt.error else ""
    return Finding(layer="insufficient_evidence", text=f"{conduct.first_bad_turn(facts)} {error}{text}".lstrip())


def findings(facts: Facts) -> list[Finding]:
    found = [*outside.infrastructure(facts), *outside.collection(facts)]
    if facts.judged.verdict == "fail":
        rules = (conduct.actions, *(_INSIDE if facts.has_whole_trace else ()))
        found += sorted((f for rule in rules for f in rule(facts)), key=lambda f: LAYERS.index(f.layer))
        only_doubted = facts.failed and all(facts.is_doubted(judgment) for _, judgment in facts.failed)
        if not found and not only_doubted:
            found.append(_lacking(facts))
        elif found and (turn := conduct.first_bad_turn(facts)):
            found.append(Finding(layer=found[0].layer, text=turn))
    return [*found, *outside.judge(facts)]


def suggest(evaluation: Evaluation, blocks: Sequence[Context] | None = None) -> dict[str, Suggestion]:
    """By attempt. `blocks` are the collection's, where the caller has them as the run pinned them."""
    texts: dict[str, dict[str, str]] = {}
    for block in blocks or ():
        texts.setdefault(block.source or "", {})[block.block or ""] = flat(block.text)
    suggestions = {}
    for case in evaluation.cases.values() if evaluation.revision_hash else ():
        for judged in evaluation.attempts_at(case.id) if len(case.attempts) > case.passes else ():
            if judged.state != "pass":
                found = findings(Facts(evaluation, judged, evaluation.records.trace(judged.attempt), texts))
                revision = evaluation.revision_hash or ""
                suggestions[judged.hash] = Suggestion(
                    attempt=judged.hash, revision=revision, rules=RULES, layer=found[0].layer, findings=found
                )
    return suggestions


@dataclass(frozen=True)
class Diagnosis:
    evaluation: Evaluation
    suggestions: Mapping[str, Suggestion]
    # By attempt, then by hash: those in force. Two of them are a merge that nobody has settled.
    conclusions: Mapping[str, Mapping[str, Conclusion]]

    def concluded(self, attempt: str) -> Layer | None:
        layers = {conclusion.layer for conclusion in self.conclusions.get(attempt, {}).values()}
        return layers.pop() if len(layers) == 1 else None

    @property
    def official(self) -> dict[Layer, int]:
        """Only what people concluded."""
        counts = Counter(map(self.concluded, self.suggestions))
        return {layer: counts[layer] for layer in LAYERS if counts[layer]}

    def concluded_on(self, attempts: Iterable[str]) -> set[Layer | None]:
        return set(map(self.concluded, attempts))

    def layers_of(self, attempts: Iterable[str]) -> list[Layer]:
        """What a person concluded, or else what is suggested."""
        found = {self.concluded(name) or self.suggestions[name].layer for name in attempts if name in self.suggestions}
        return [layer for layer in LAYERS if layer in found]

    @property
    def layers(self) -> list[Layer]:
        return self.layers_of(self.suggestions)

    def groups(self) -> dict[Layer, list[Suggestion]]:
        grouped = {layer: [s for s in self.suggestions.values() if s.layer == layer] for layer in LAYERS}
        return {layer: group for layer, group in grouped.items() if group}

    def partings(self) -> Iterator[Parting]:
        return filter(None, (parting(self.evaluation, case) for case in self.evaluation.cases))


def conclusions_in_force(evaluation: Evaluation) -> dict[str, dict[str, Conclusion]]:
    found: dict[str, dict[str, Conclusion]] = {}
    for digest, conclusion in not_superseded(evaluation.records.all(Conclusion, evaluation.run.id)).items():
        found.setdefault(conclusion.attempt, {})[digest] = conclusion
    return found


def stored_diagnosis(evaluation: Evaluation) -> Diagnosis:
    """From the records alone: what `diagnose` stored for this revision, else the rules without the documents."""
    stored = [
        s
        for s in evaluation.records.all(Suggestion, evaluation.run.id).values()
        if s.revision == evaluation.revision_hash
    ]
    best = {s.attempt: s for s in sorted(stored, key=lambda s: (s.rules, len(s.findings)))}
    return Diagnosis(evaluation, best or suggest(evaluation), conclusions_in_force(evaluation))
