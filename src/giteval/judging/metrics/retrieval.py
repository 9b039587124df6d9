"""The rule tracks of dimension A."""

import re
from collections.abc import Callable
from typing import cast

from giteval.analysis.text import Keywords, contains_name, fold, names_source, sentences
from giteval.judging.backends.embedding import MIN_COSINE, Nearest
from giteval.judging.metrics.base import Measure, NotApplicableError, PendingError, Subject, dcg, share
from giteval.judging.metrics.entities import Haystack
from giteval.wording import listed

_DISTINCT_DOCUMENTS = 5
_MIDDLE = 200
_FRONT_MATTER = re.compile(r"(?s)\A\s*---[ \t]*\r?\n.*?\n---[ \t]*(?:\r?\n|\Z)")
_METADATA_LINE = re.compile(
    r"""(?x) [\[\]{},\s]+$ | ---$ | \{.*[:{]\s* | \[\s*["{] | ["'][^"']+["']\s*:
    | (?:-\s+)?[a-z_][a-z0-9_.-]*:(?:\s.{0,120})?$
    | (?:来源|标题|作者|页码|文件名|日期|标签)\s*[:：]"""
)
_DENIAL = re.compile(
    r"(?i)\bno (?:\w+ ){0,2}(?:sources?|documents?|papers?|references?|information)\b"
    r"|\b(?:cannot|can't|could not|couldn't|did not|didn't|unable to) (?:find|locate)\b"
    r"|\b(?:do|does)(?: not|n't) (?:have|contain|mention) (?:\w+ ){0,3}(?:sources?|documents?|information)\b"
    r"|(?:没有|未|无法|未能)(?:找到|检索到|查到)|找不到|(?:没有|无)(?:相关|任何|可靠)的?(?:来源|文献|文档|资料|信息|论文)"
)


def embedding_candidates(subject: Subject) -> dict[str, list[str]]:
    """For each entity that no rule finds, the phrases that an embedding may compare it with."""
    unmatched = [entity for entity, level in subject.entity_levels.items() if not level]
    return {entity: phrases for entity in unmatched if (phrases := subject.haystack.phrases_like(entity))}


def context_recall(subject: Subject, nearest: Nearest | None = None) -> Measure:
    levels = dict(subject.entity_levels)
    entities = list(levels)
    if not entities:
        raise NotApplicableError("the case has no `entities`")
    if nearest:
        if nearest.error:
            raise PendingError(f"the embedding failed: {nearest.error}")
        near = {entity: phrase for entity, (phrase, cosine) in nearest.phrases.items() if cosine >= MIN_COSINE}
        # The embedding knows a masked entity by its mask alone, which says nothing of the real one.
        levels |= {entity: f"embedding: {near[entity]}" for entity in entities if entity in near and not levels[entity]}
    found = {entity: level for entity, level in levels.items() if level}
    missed = [entity for entity in entities if entity not in found]
    what = "entities were retrieved" + (f"; missed: {listed(missed)}" if missed else "")
    measure = share(len(found), len(entities), what, {"found": found, "missed": missed})
    return measure._replace(call=nearest.call if nearest else None)


def _by_source(subject: Subject) -> bool:
    """Whether relevance goes by `sources`, or else by `entities`."""
    if subject.sources_are_known and subject.gold_sources:
        return True
    if subject.sample.case.entities:
        return False
    lacking = "the contexts name no source" if subject.gold_sources else "the case has no `sources`"
    raise NotApplicableError(f"{lacking}, and there are no `entities` to go by")


def _relevance(subject: Subject) -> list[bool]:
    if not _by_source(subject):
        return subject.chunks_with_entity
    gold = subject.gold_sources.keys()
    return [bool(gold & subject.sample.attempt.addresses_of(chunk)) for chunk in subject.chunks]


def context_precision(subject: Subject) -> Measure:
    relevant = _relevance(subject)[: subject.scorecard.top_k]
    ranks = [rank for rank, is_relevant in enumerate(relevant, 1) if is_relevant]
    return share(len(ranks), len(relevant), "chunks are relevant", {"relevant_ranks": ranks})


def context_relevancy(subject: Subject) -> Measure:
    subject.need_text(subject.retrieved)
    asked = Keywords(subject.sample.question)
    parts = sentences(subject.retrieved)
    bearing = sum(asked.are_in(part) or subject.holds_entity(Haystack(part)) for part in parts)
    return share(bearing, len(parts), "sentences bear on the question")


def chunk_entities(subject: Subject) -> list[str]:
    given = subject.sample.attempt.entities
    haystack = subject.haystack_of("\n\n".join(chunk.text for chunk in subject.chunks))
    entities = given if given is not None else [e for e in subject.sample.case.entities if subject.level(haystack, e)]
    if not entities:
        raise NotApplicableError("the chunks hold no known entity")
    return list({fold(entity): entity for entity in entities}.values())


def entity_utilization(subject: Subject) -> Measure:
    entities = chunk_entities(subject)
    fused = subject.haystack_of(subject.fused)
    lost = [entity for entity in entities if not subject.level(fused, entity)]
    return share(len(entities) - len(lost), len(entities), "entities reach the fused context", {"lost": lost})


def reciprocal_rank(relevant: list[bool]) -> Measure:
    if True not in relevant:
        return Measure(0, f"none of {len(relevant)} chunks is relevant")
    rank = relevant.index(True) + 1
    return Measure(1 / rank, f"the first relevant chunk is at rank {rank}")


def mrr(subject: Subject) -> Measure:
    return reciprocal_rank(_relevance(subject))


def ndcg(subject: Subject) -> Measure:
    k = subject.scorecard.top_k
    gains: list[float] = []
    if _by_source(subject):
        ideal = list(subject.gold_sources.values())
        unearned = subject.gold_sources
        for chunk in subject.chunks[:k]:
            earned = max(
                unearned.keys() & subject.sample.attempt.addresses_of(chunk),
                key=lambda s: (unearned[s], s),
                default=None,
            )
            gains.append(unearned.pop(earned) if earned else 0)
    else:
        # With no gold sources, the ideal is the relevant chunks that came back, and one more if an entity did not.
        texts = [chunk.text for chunk in subject.chunks]
        gains = [float(hit and texts[i] not in texts[:i]) for i, hit in enumerate(_relevance(subject))]
        lacking = not all(subject.entity_levels.values())
        ideal = [1.0] * max(1, int(sum(gains)) + lacking)
    found = dcg(gains[:k])
    best = dcg(sorted(ideal, reverse=True)[:k])
    return Measure(min(1.0, found / best), f"DCG at {k} is {found:.3f} of an ideal {best:.3f}")


def need_chunks(subject: Subject) -> None:
    subject.need_text("".join(chunk.text for chunk in subject.chunks))
    if not subject.chunks:
        raise NotApplicableError("nothing was retrieved, so there is nothing to compare")


def context_diversity(subject: Subject) -> Measure:
    need_chunks(subject)
    bodies = [_FRONT_MATTER.sub("", chunk.text).strip() for chunk in subject.chunks]
    middles = {body[max(0, (len(body) - _MIDDLE) // 2) :][:_MIDDLE] for body in bodies}
    return share(len(middles), len(bodies), "chunks are distinct")


def _need_known_sources(subject: Subject) -> None:
    if not subject.sources_are_known:
        raise NotApplicableError("the contexts name no source")


def cross_doc_coverage(subject: Subject) -> Measure:
    _need_known_sources(subject)
    count = len(
        {subject.sample.attempt.own_name(chunk.source).partition("#")[0] for chunk in subject.chunks if chunk.source}
    )
    return Measure(
        min(1, count / _DISTINCT_DOCUMENTS), f"{count} distinct documents, of {_DISTINCT_DOCUMENTS} for full marks"
    )


def context_json_contamination(subject: Subject) -> Measure:
    lines = [line.strip() for line in subject.fused.splitlines() if line.strip()]
    if not lines:
        raise NotApplicableError("the fused context is empty")
    clean = sum(not _METADATA_LINE.match(line) for line in lines)
    return share(clean, len(lines), "lines are prose, not JSON, YAML or metadata")


def _targets(subject: Subject) -> list[str]:
    if not subject.gold_sources:
        raise NotApplicableError("the case has no `sources`")
    return list(dict.fromkeys(s if s in subject.titles else s.partition("#")[0] for s in subject.gold_sources))


def _named_in(subject: Subject, text: str) -> str | None:
    folded = fold(text)
    names = ((target, name) for target in _targets(subject) for name in (target, subject.titles.get(target, "")))
    return next((target for target, name in names if contains_name(folded, fold(name))), None)


def paper_hit(subject: Subject) -> Measure:
    fused = subject.fused
    targets = _targets(subject)
    chunks = subject.sample.attempt.contexts or []
    inside = [chunk for chunk in chunks if chunk.text in fused]
    hit = next(
        (target for target in targets if any(target in subject.sample.attempt.addresses_of(chunk) for chunk in inside)),
        None,
    )
    # Where chunks say what they are, another document that merely shares or mentions a title is no hit.
    if hit is None and not (
        chunks and all(chunk.source for chunk in chunks) and subject.sample.attempt.fused_context is None
    ):
        hit = _named_in(subject, fused)
    return Measure(float(hit is not None), f"the fused context holds {hit or 'no target document'}")


def paper_recall_at_k(subject: Subject) -> Measure:
    top = subject.chunks[: subject.scorecard.top_k]
    targets = set(_targets(subject))
    _need_known_sources(subject)
    return share(
        sum(bool(targets & subject.sample.attempt.addresses_of(chunk)) for chunk in top),
        len(top),
        "chunks come from a target document",
    )


def source_grounded(subject: Subject) -> Measure:
    citations = subject.sample.attempt.cited
    answer = subject.sample.answer
    cited = next((t for t in _targets(subject) if any(names_source(citation, t) for citation in citations)), None)
    if cited := cited or _named_in(subject, "\n".join([answer, *citations])):
        return Measure(1, f"the answer cites {cited}")
    if _DENIAL.search(answer):
        return Measure(0, "the answer denies that there is a source")
    return Measure(0.5, "the answer cites no target document, and denies none")


RULES: dict[str, Callable[[Subject], Measure]] = {
    rule.__name__: cast(Callable[[Subject], Measure], rule)
    for rule in (
        *(context_recall, context_precision, context_relevancy, entity_utilization, mrr, ndcg),
        *(context_diversity, cross_doc_coverage, context_json_contamination),
        *(paper_hit, paper_recall_at_k, source_grounded),
    )
}
