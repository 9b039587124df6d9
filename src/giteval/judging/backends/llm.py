"""Gets one round from the judge: deadline, retries, rate limits and the fallback model."""

import asyncio
import random
import re
import time
from copy import deepcopy
from dataclasses import dataclass, field

from giteval.errors import GitevalError
from giteval.judging.grader import Request
from giteval.judging.llm.questions import Question
from giteval.records import identity
from giteval.records.base import now
from giteval.records.definitions import Judge, JudgeModel
from giteval.records.encoding.attachments import Attachment, Finder
from giteval.records.judgments import JudgeCall
from giteval.runtime.llm.callers import Caller, blame
from giteval.runtime.llm.client import Completion, Endpoint, complete
from giteval.runtime.llm.media import DroppedPartError, known_lack
from giteval.runtime.llm.prices import Prices
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.messages.attached import without_data
from giteval.runtime.messages.parts import followed_by
from giteval.wording import preview

# After this many calls in a row have used up their retries, the rest would only wait for the same.
_GIVE_UP_AFTER = 10
_OR_REVIEW = "or decide it with `giteval review`."
_OTHER_JUDGE = f"Name a judge that takes them and run `giteval judge RUN --suite SUITE`, {_OR_REVIEW}"
_SCORE = r"(?:[01](?:\.\d{1,3})?(?!\d)|true|false|null)"
_ON_A_SCALE = r"-?\d{1,3}(?:\.\d{1,3})?(?!\d)"
_VERDICT_PARTS = re.compile(
    rf'("score"\s*:\s*"?{_ON_A_SCALE}|"[a-z_]{{1,20}}"\s*:\s*(?:{_SCORE}|"{_SCORE}"|"(?:(?:un)?supported|invented|no_claim|A|B|tie)"'
    rf'|(?<=ce": )\d{{1,3}}|\[(?:\s*{_SCORE}\s*,?)*\s*\])?|(?im:^[ *]*score[ *]*:[ *]*{_ON_A_SCALE}))'
)


@dataclass
class _ModelHealth:
    """What all calls know about one model."""

    name: str
    model: JudgeModel
    paused_until: float = 0.0
    failures_in_a_row: int = 0
    down: str | None = None
    # Down for a cause that waiting does not cure.
    is_set_up_wrong: bool = False
    # By the media of a request, why such a request does not reach the model whole.
    drops: dict[frozenset[str], str] = field(default_factory=dict)


def _refused(model: str, reply: Completion) -> str | None:
    if not reply.refusal:
        return None
    return f"{model} refused to judge ({reply.refusal})" + (f": {reply.text}" if reply.text else "")


class LlmBackend:
    def __init__(
        self,
        judge: Judge,
        masker: Masker,
        after: str | None,
        find: Finder,
        prices: Prices = None,
        caller: Caller | None = None,
    ) -> None:
        self._caller = caller or Caller()
        self._find = find
        self._prices = prices
        self._judge = judge
        self._masker = masker
        self._after = after
        self._healths = [_ModelHealth(name, model) for name, model in identity.named_models(judge)]

        self.concurrency = judge.concurrency

    @property
    def may_run_beside_agent(self) -> bool:
        """An outage may be over by the time that the agent is done."""
        is_out = all(h.down for h in self._healths) and not all(h.is_set_up_wrong for h in self._healths)
        return not is_out and self._caller.may_run_beside_agent

    @property
    def setup_faults(self) -> list[str]:
        return [self._masker.text(f"{h.name}: {h.down}") for h in self._healths if h.is_set_up_wrong]

    def prepare(self) -> None:
        self._caller.prepare()
        for health in self._healths:
            if health.down and not health.is_set_up_wrong:
                # One more failure, and it is given up again.
                health.down = None

    def can_reuse(self, call: JudgeCall) -> bool:
        return any(
            call.model in (health.name, health.model.name) and identity.same(health.model.params, call.params)
            for health in self._healths
        )

    async def ask(self, request: Request, number: int) -> JudgeCall:
        assert isinstance(request, Question)
        await self._caller.ready()
        asked_at = now()
        began = time.monotonic()
        requests = 0
        errors = []
        addresses = []
        attachments = self._attachments(request)
        outcome: Completion | str
        for health in self._healths:
            addresses.append(identity.server(health.model))
            if isinstance(attachments, str):
                outcome, errors = attachments, [attachments]
                break
            outcome, made = await self._try(health, request, attachments)
            requests += made
            if isinstance(outcome, Completion):
                break
            errors.append(f"{health.name}: {outcome}")
        reply = outcome if isinstance(outcome, Completion) else None
        problem = _refused(health.name, reply) if reply else "; ".join(errors)
        return JudgeCall(
            request=request.key,
            round=number,
            model=health.name,
            addresses=addresses,
            provider_model=reply.model if reply else None,
            params=health.model.params,
            messages=request.messages,
            reply=self._masked(reply.text) if reply and reply.text is not None else None,
            finish_reason=reply.finish_reason if reply else None,
            error=self._masker.text(problem)[:4000] if problem else None,
            requests=requests,
            usage=reply.usage if reply else None,
            cost=reply.cost if reply else None,
            latency=round(time.monotonic() - began, 4),
            after=self._after,
            asked_at=asked_at,
        )

    def _masked(self, reply: str) -> str:
        """A user's pattern, such as one for digits, must not alter the verdict."""
        parts = _VERDICT_PARTS.split(self._masker.without_patterns().text(reply))
        return "".join(part if index % 2 else self._masker.text(part) for index, part in enumerate(parts))

    def _attachments(self, question: Question) -> dict[str, Attachment] | str:
        """Or why no judge can be shown them."""
        if question.unseen:
            named = preview(question.unseen, 200)
            return f"the input only refers to {named}, so no judge has seen it. Attach the file itself, {_OR_REVIEW}"
        found = {}
        for label, record in question.attachments.items():
            try:
                found[label] = record = record or self._find(label)
            except (GitevalError, KeyError):
                return f"the store lacks {label}. Attach the file itself, {_OR_REVIEW}"
            if record.erased:
                return f"{label} was erased from the store. Remove the case, {_OR_REVIEW}"
            if record.medium == "data":
                return f"{label} is no image, sound or PDF that a judge takes. Convert it, {_OR_REVIEW}"
        return found

    async def _try(
        self, health: _ModelHealth, question: Question, attachments: dict[str, Attachment]
    ) -> tuple[Completion | str, int]:
        """The reply or why there is none, and the number of requests made."""
        judge = self._judge
        model = health.model
        media = frozenset(record.medium for record in attachments.values())
        if media and (lack := known_lack(model.name, model.params, sorted(media))):
            return f"{lack}. {_OTHER_JUDGE}", 0
        *messages, last = map(dict, question.messages)
        sent = [*messages, followed_by(last, attachments)]
        endpoint = Endpoint(model.name, model.api_base, model.api_key_env, self._prices)
        patience = judge.queue_timeout
        not_before = 0.0
        problem = "the server asked for a pause"
        for made in range(judge.retries + 1):
            while (wait := max(not_before, health.paused_until) - time.monotonic()) > 0 and not health.down:
                if (patience := patience - wait) < 0:
                    return f"{problem}; it would wait over {judge.queue_timeout:g} s (`judge.queue_timeout`)", made
                await asyncio.sleep(wait)
            if why := health.down or health.drops.get(media):
                return why, made
            await self._caller.ready()
            try:
                async with asyncio.timeout(judge.timeout):
                    reply = await self._caller.call(complete, endpoint, deepcopy(sent), model.params, judge.timeout + 1)
            except Exception as error:
                transient, failure = blame(error)
                timed_out = isinstance(error, TimeoutError)
                problem = f"no reply within {judge.timeout:g} s (`judge.timeout`)" if timed_out else str(failure)
                if failure.setup:
                    health.down, health.is_set_up_wrong = problem, True
                elif media and not transient:
                    problem = f"{without_data(problem).rstrip('.')}. It was sent attachments. {_OTHER_JUDGE}"
                    health.drops |= {media: problem} if failure.type == DroppedPartError.__name__ else {}
                if failure.setup or not transient:
                    return problem, made + 1
                wait = judge.backoff * 2**made if failure.retry_after is None else failure.retry_after
                if failure.retry_after is not None or failure.status == 429:
                    health.paused_until = max(health.paused_until, time.monotonic() + wait)
                not_before = time.monotonic() + wait + random.uniform(0, judge.jitter)
            else:
                health.failures_in_a_row = 0
                return reply, made + 1
        health.failures_in_a_row += 1
        if health.failures_in_a_row >= _GIVE_UP_AFTER:
            health.down = f"not asked, after {_GIVE_UP_AFTER} calls in a row had failed: {problem}"
        return problem, judge.retries + 1
