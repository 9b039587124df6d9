"""The layers outside the agent. Their evidence needs no trace."""

import re
from collections.abc import Iterator

from giteval.analysis.diagnosis.facts import Facts, flat
from giteval.records.diagnoses import Finding
from giteval.wording import listed, preview, quoted

_OUTAGE = re.compile(
    r"(?i)time(?:d )?out|connection|rate.?limit|InfrastructureError|(?:HTTP|status|code|error)\W{1,3}(?:429|5\d\d)\b"
)


def infrastructure(facts: Facts) -> Iterator[Finding]:
    if not facts.attempt.valid:
        yield Finding(layer="infrastructure", text=preview(str(facts.attempt.error), 300))
        return
    calls = facts.steps("model", "tool", "retrieval")
    for number, step in calls if facts.judged.verdict == "fail" else ():
        recovered = any(n > number and later.name == step.name and not later.error for n, later in calls)
        if _OUTAGE.search(step.error or "") and not recovered:
            text = f"{step.name} failed and the agent went on without it: {preview(step.error or '', 200)}"
            yield Finding(layer="infrastructure", text=text, steps=[number])


def collection(facts: Facts) -> Iterator[Finding]:
    manifest = facts.evaluation.collection
    seal = facts.evaluation.seal
    if manifest is None or manifest.outside or not facts.needs_evidence or facts.judged.verdict != "fail":
        return
    names = [source if source in manifest.documents else source.rpartition("#")[0] for source in facts.sources]
    # Whatever is wrong with the documents, it did not stop an attempt that the evidence reached.
    if facts.target_rank:
        return
    for name in dict.fromkeys(names):
        document = manifest.documents.get(name)
        if seal and name in seal.changed_documents:
            yield Finding(layer="collection", text=f"{name} changed during the run.", blocks=[name])
        elif document and not document.blocks and not facts.evaluation.cases[facts.case.id].passes:
            yield Finding(
                layer="collection", text=f"{name} gave no blocks: {document.error or 'it is empty'}.", blocks=[name]
            )
    if facts.gold:
        yield from _compare_with_documents(facts, names)


def _compare_with_documents(facts: Facts, names: list[str]) -> Iterator[Finding]:
    texts = facts.texts
    manifest = facts.evaluation.collection
    own = [text for name in names for text in texts.get(name, {}).values()]
    everything = own if names else [text for blocks in texts.values() for text in blocks.values()]
    if everything and not any(map(facts.holds_gold, everything)) and not facts.evaluation.cases[facts.case.id].passes:
        failed = manifest.failed() if manifest else {}
        partial = f" The snapshot is partial: {listed(failed)} failed to load." if failed else ""
        text = f"The gold text {quoted(facts.gold[0])} is in no block of {listed(names) or 'the collection'}.{partial}"
        yield Finding(layer="collection", text=text, blocks=names)
    # No two parsers give quite the same text of these.
    is_parsed = any(name.lower().endswith((".pdf", ".docx")) for name in names)
    for number, context in facts.results if own and not is_parsed else ():
        if facts.is_from_source(context) and flat(context.text).strip() not in " ".join(" ".join(own).split()):
            text = f"What was retrieved as {context.reference} is not in that document, so the index may be stale."
            yield Finding(
                layer="collection", text=text, steps=[number] if number else [], blocks=[context.reference or ""]
            )


def judge(facts: Facts) -> Iterator[Finding]:
    for criterion, judgment in facts.judged.with_verdict("pending") + facts.failed:
        if judgment.review and facts.is_doubted(judgment):
            text = f"{judgment.review.author} overruled the judgment on {criterion.id}: {judgment.reason}"
        elif judgment.verdict == "pending":
            text = f"{criterion.id} is pending: {judgment.reason}"
        elif facts.is_doubted(judgment):
            text = f"The rounds on {criterion.id} disagree: {listed(str(r.score) for r in judgment.rounds or ())}."
        else:
            continue
        yield Finding(layer="judge", text=preview(text, 400), judgments=[facts.judgment_hash(criterion)])
