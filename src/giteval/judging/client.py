"""Gets one round from the judge: deadline, retries, rate limits and the fallback model."""

import asyncio
import random
import time
from dataclasses import dataclass

from giteval.judging.questions import Question
from giteval.records.base import now
from giteval.records.definitions import Judge, JudgeModel
from giteval.records.judgments import JudgeCall
from giteval.runtime.failures import classify
from giteval.runtime.llm import Completion, Endpoint, complete
from giteval.runtime.secrets import Masker

# After this many calls in a row have used up their retries, the rest would only wait for the same.
_GIVE_UP_AFTER = 10


@dataclass
class _Line:
    """What all calls know about one model."""

    model: JudgeModel
    paused_until: float = 0.0
    failures_in_a_row: int = 0
    down: str | None = None


class JudgeClient:
    def __init__(self, judge: Judge, masker: Masker, after: str | None) -> None:
        self._judge, self._masker, self._after = judge, masker, after
        self._lines = [_Line(model) for model in judge.models()]

    async def round(self, question: Question, number: int) -> JudgeCall:
        asked_at, requests, errors = now(), 0, []
        for line in self._lines:
            outcome, made = await self._try(line, question)
            requests += made
            if isinstance(outcome, Completion):
                break
            errors.append(f"{line.model.name}: {outcome}")
        reply = outcome if isinstance(outcome, Completion) else None
        return JudgeCall(
            request=question.request,
            round=number,
            model=line.model.name,
            provider_model=reply.model if reply else None,
            params=line.model.params,
            messages=question.messages,
            reply=self._masker.json(reply.text) if reply else None,
            finish_reason=reply.finish_reason if reply else None,
            error=None if reply else self._masker.text("; ".join(errors))[:4000],
            requests=requests,
            usage=reply.usage if reply else None,
            cost=reply.cost if reply else None,
            after=self._after,
            asked_at=asked_at,
        )

    async def _try(self, line: _Line, question: Question) -> tuple[Completion | str, int]:
        """The reply or why there is none, and the number of requests made."""
        judge, model = self._judge, line.model
        endpoint = Endpoint(model.name, model.api_base, model.api_key_env)
        patience, not_before, problem = judge.queue_timeout, 0.0, "the server asked for a pause"
        for made in range(judge.retries + 1):
            while (wait := max(not_before, line.paused_until) - time.monotonic()) > 0 and not line.down:
                if (patience := patience - wait) < 0:
                    return f"{problem}; it would wait over {judge.queue_timeout:g} s (`judge.queue_timeout`)", made
                await asyncio.sleep(wait)
            if line.down:
                return line.down, made
            try:
                async with asyncio.timeout(judge.timeout):
                    reply = await complete(
                        endpoint, list(map(dict, question.messages)), model.params, judge.timeout + 1
                    )
            except Exception as error:
                transient, failure = classify(error)
                timed_out = isinstance(error, TimeoutError)
                problem = f"no reply within {judge.timeout:g} s (`judge.timeout`)" if timed_out else str(failure)
                if failure.setup:
                    line.down = problem
                if failure.setup or not transient:
                    return problem, made + 1
                wait = judge.backoff * 2**made if failure.retry_after is None else failure.retry_after
                if failure.retry_after is not None or failure.status == 429:
                    line.paused_until = max(line.paused_until, time.monotonic() + wait)
                not_before = time.monotonic() + wait + random.uniform(0, judge.jitter)
            else:
                line.failures_in_a_row = 0
                return reply, made + 1
        line.failures_in_a_row += 1
        if line.failures_in_a_row >= _GIVE_UP_AFTER:
            line.down = f"not asked, after {_GIVE_UP_AFTER} calls in a row had failed: {problem}"
        return problem, judge.retries + 1
