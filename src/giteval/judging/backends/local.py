"""Asks the local judge. Its assessments are stored as calls, like those of any judge."""

import asyncio
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from giteval.judging.grader import Request
from giteval.judging.local.nli import Nli
from giteval.records import identity
from giteval.records.base import now
from giteval.records.definitions import LocalJudge
from giteval.records.encoding.codec import as_text
from giteval.records.judgments import JudgeCall
from giteval.runtime.masking.secrets import Masker


@dataclass(frozen=True)
class AnswerToAssess(Request):
    is_free: ClassVar[bool] = True

    question: str
    answer: str
    golds: list[str]

    @classmethod
    def of(cls, judge: LocalJudge, question: str, answer: str, golds: list[str]) -> "AnswerToAssess":
        key = identity.request_digest(identity.local_model(judge), [question, answer, golds])
        return cls(key, 1, question, answer, golds)


class LocalBackend:
    concurrency = 1
    may_run_beside_agent = False
    _nli: Nli

    def __init__(self, judge: LocalJudge, folder: Path | None, masker: Masker, after: str | None) -> None:
        self._judge = judge
        self._folder = folder
        self._masker = masker
        self._after = after

    def prepare(self) -> None:
        # Imported here, since every run would wait for it.
        from giteval.judging.local.loading import load_model

        self._nli = load_model(self._judge, self._folder)

    def can_reuse(self, call: JudgeCall) -> bool:
        """The model's revision and the recipe are part of a request's key."""
        return True

    async def ask(self, request: Request, number: int) -> JudgeCall:
        assert isinstance(request, AnswerToAssess)
        from giteval.judging.local.correctness import assess

        model = identity.local_model(self._judge)
        asked_at = now()
        began = time.monotonic()
        reply = problem = None
        try:
            # Off the event loop, which other calls' deadlines run on.
            found = await asyncio.to_thread(assess, self._nli, request.question, request.answer, request.golds)
            reply = as_text(asdict(found))
        except Exception as error:
            problem = self._masker.text(f"{model.name} failed: {error}")[:2000]
        shown = {"question": request.question, "answer": request.answer, "expected": request.golds}
        return JudgeCall(
            request=request.key,
            round=number,
            model=model.name,
            addresses=[identity.address(model)],
            params=model.params,
            messages=[{"role": "user", "content": as_text(shown)}],
            reply=reply,
            error=problem,
            requests=1,
            cost=0.0,
            latency=round(time.monotonic() - began, 4),
            after=self._after,
            asked_at=asked_at,
        )
