"""The last resort of entity matching. Its answers are stored as calls, so that none is paid for twice."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import orjson

from giteval.records.base import now
from giteval.records.codec import as_text, digest
from giteval.records.definitions import JudgeModel
from giteval.records.judgments import JudgeCall
from giteval.runtime.background import on_loop
from giteval.runtime.failures import classify
from giteval.runtime.llm import Endpoint, embed, load_litellm
from giteval.runtime.secrets import Masker

MIN_COSINE = 0.85
_BATCH = 512
_SECONDS = 60


@dataclass(frozen=True)
class Nearest:
    call: str
    # For each entity, the phrase nearest to it and their cosine.
    phrases: dict[str, tuple[str, float]]
    error: str | None


class Embedder:
    def __init__(
        self,
        model: JudgeModel,
        known: Mapping[tuple[str, int], JudgeCall],
        keep: Callable[[JudgeCall, bool], str],
        masker: Masker,
    ) -> None:
        self._model, self._known, self._keep, self._masker = model, dict(known), keep, masker
        self._down: str | None = None
        self.made: list[JudgeCall] = []

    def nearest(self, candidates: dict[str, list[str]]) -> Nearest:
        request = digest([self._model.name, self._model.params, candidates])
        call = self._known.get((request, 1))
        is_new = call is None or call.error is not None
        if call is None or is_new:
            call = self._known[request, 1] = self._ask(request, candidates)
            self.made.append(call)
        phrases = {entity: (found[0], found[1]) for entity, found in orjson.loads(call.reply or "{}").items()}
        return Nearest(self._keep(call, is_new), phrases, call.error)

    def _ask(self, request: str, candidates: dict[str, list[str]]) -> JudgeCall:
        model, asked_at, reply = self._model, now(), None
        texts = list(dict.fromkeys([*candidates, *(phrase for phrases in candidates.values() for phrase in phrases)]))
        batches = [] if self._down else [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
        endpoint, costs = Endpoint(model.name, model.api_base, model.api_key_env), []
        vectors: dict[str, list[float]] = {}
        try:
            load_litellm()
            for batch in batches:
                embedded, cost = on_loop(embed(endpoint, batch, model.params, _SECONDS)).result(_SECONDS + 1)
                vectors |= zip(batch, embedded, strict=True)
                costs.append(cost)
            if batches:
                reply = as_text(
                    {
                        e: max(((p, _cosine(vectors[e], vectors[p])) for p in ps), key=lambda x: x[1])
                        for e, ps in candidates.items()
                    }
                )
        except Exception as error:
            # The rest would only wait for the same failure; `giteval judge` tries again.
            self._down = self._masker.text(f"{model.name}: {classify(error)[1]}")[:2000]
        return JudgeCall(
            request=request,
            round=1,
            model=model.name,
            params=model.params,
            messages=[{"role": "user", "content": as_text({entity: len(ps) for entity, ps in candidates.items()})}],
            reply=reply,
            error=self._down,
            requests=len(batches),
            cost=math.fsum(cost or 0 for cost in costs) if costs and None not in costs else None,
            asked_at=asked_at,
        )


def _cosine(a: list[float], b: list[float]) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths if lengths else 0.0
