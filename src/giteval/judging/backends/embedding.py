"""Matches entities by embedding where no rule finds them. Replies are stored as calls, so none is paid for twice."""

import asyncio
import math
import os
from dataclasses import dataclass
from typing import ClassVar

import orjson

from giteval.judging.grader import Reply, Request
from giteval.records import identity
from giteval.records.base import now
from giteval.records.definitions import JudgeModel
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import JudgeCall
from giteval.runtime.llm.callers import Caller, blame
from giteval.runtime.llm.client import Endpoint, embed
from giteval.runtime.llm.prices import Prices
from giteval.runtime.masking.secrets import Masker

MIN_COSINE = 0.85
# Texts in one request, at the provider's own address. Anywhere else it is the lowest common limit, DashScope's.
_BATCHES = {"openai": 512, "azure": 512, "voyage": 128, "gemini": 100, "cohere": 96}
_SMALL_BATCH = 10
_RETRIES = 2
_SECONDS = 60


@dataclass(frozen=True)
class NearestPhrases(Request):
    """Asks, for each entity, which of its candidate phrases is nearest."""

    is_opinion: ClassVar[bool] = False

    candidates: dict[str, list[str]]

    @classmethod
    def of(cls, model: JudgeModel, candidates: dict[str, list[str]]) -> "NearestPhrases":
        return cls(identity.request_digest(model, candidates), 1, candidates)


@dataclass(frozen=True)
class Nearest:
    call: str | None
    # For each entity, the phrase nearest to it and their cosine.
    phrases: dict[str, tuple[str, float]]
    error: str | None

    @classmethod
    def of(cls, reply: Reply) -> "Nearest":
        for name, call in reply.calls.items():
            phrases = {entity: (found[0], found[1]) for entity, found in orjson.loads(call.reply or "{}").items()}
            return cls(name, phrases, call.error)
        return cls(None, {}, reply.held_back or "it was not asked; run `giteval judge`")


class EmbeddingBackend:
    concurrency = 1
    may_run_beside_agent = False

    def __init__(self, model: JudgeModel, masker: Masker, prices: Prices = None, caller: Caller | None = None) -> None:
        self._caller = caller or Caller()
        self._prices = prices
        self._model = model
        self._masker = masker
        self._down: str | None = None
        self._requests = 0
        provider = "openai" if model.name.startswith("text-embedding-3") else model.name.partition("/")[0]
        elsewhere = model.api_base or os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL")
        self._batch = _SMALL_BATCH if elsewhere else _BATCHES.get(provider, _SMALL_BATCH)

    def prepare(self) -> None:
        self._caller.prepare()

    def can_reuse(self, call: JudgeCall) -> bool:
        return True

    async def ask(self, request: Request, number: int) -> JudgeCall:
        assert isinstance(request, NearestPhrases)
        model = self._model
        candidates = request.candidates
        asked_at = now()
        reply = None
        texts = list(dict.fromkeys([*candidates, *(phrase for phrases in candidates.values() for phrase in phrases)]))
        self._requests = 0
        costs = []
        vectors: dict[str, list[float]] = {}
        try:
            while not self._down and len(vectors) < len(texts):
                embedded, cost = await self._embed_some(texts[len(vectors) :])
                vectors |= embedded
                costs.append(cost)
            if vectors:
                # Off the event loop, which other calls' deadlines run on.
                reply = as_text(await asyncio.to_thread(_nearest, candidates, vectors))
        except Exception as error:
            # The rest would only wait for the same failure; `giteval judge` tries again.
            self._down = self._masker.text(f"{model.name}: {blame(error)[1]}")[:2000]
        return JudgeCall(
            request=request.key,
            round=number,
            model=model.name,
            addresses=[identity.server(model)],
            params=model.params,
            messages=[{"role": "user", "content": as_text({entity: len(ps) for entity, ps in candidates.items()})}],
            reply=reply,
            error=self._down,
            requests=self._requests,
            cost=math.fsum(cost or 0 for cost in costs) if costs and None not in costs else None,
            asked_at=asked_at,
        )

    async def _embed_some(self, texts: list[str]) -> tuple[dict[str, list[float]], float | None]:
        """As many of the first texts as the provider takes at once."""
        model = self._model
        endpoint = Endpoint(model.name, model.api_base, model.api_key_env, self._prices)
        retries = 0
        while True:
            batch = texts[: self._batch]
            self._requests += 1
            await self._caller.ready()
            try:
                async with asyncio.timeout(_SECONDS + 1):
                    embedded, cost = await self._caller.call(embed, endpoint, batch, model.params, _SECONDS)
                return dict(zip(batch, embedded, strict=True)), cost
            except Exception as error:
                infrastructure, failure = blame(error)
                wait = 2.0**retries if failure.retry_after is None else failure.retry_after
                is_limited = not failure.setup and (failure.status == 429 or failure.retry_after is not None)
                if not infrastructure and failure.status in (400, 413, 422) and len(batch) > 1:
                    # Some limits are on tokens, or are a server's own setting.
                    self._batch = len(batch) // 2
                elif is_limited and retries < _RETRIES and wait <= _SECONDS:
                    retries += 1
                    await asyncio.sleep(wait)
                else:
                    raise


def _nearest(candidates: dict[str, list[str]], vectors: dict[str, list[float]]) -> dict[str, tuple[str, float]]:
    return {
        entity: max(((phrase, _cosine(vectors[entity], vectors[phrase])) for phrase in phrases), key=lambda x: x[1])
        for entity, phrases in candidates.items()
    }


def _cosine(a: list[float], b: list[float]) -> float:
    lengths = math.hypot(*a) * math.hypot(*b)
    return sum(x * y for x, y in zip(a, b, strict=True)) / lengths if lengths else 0.0
