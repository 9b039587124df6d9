"""Makes a question, an answer and a reference into the premise and the claim that an NLI model was trained on.

Such a model learnt from a few sentences and one claim about them. It takes a long text to imply nearly any other,
and it takes a bare name after a question for the subject of that question's verb.
"""

import re
from collections.abc import Iterator

from giteval.analysis.text import sentences
from giteval.judging.local.wording import terms

_LEAST_READ, _MOST_READ = 3, 6
_QUESTION_WORD = re.compile(r"(?i)\b(?:how (?:many|much|long|old|far)|who(?:m|se)?|what|which|when|where|how|why)\b")
# In "which team did Spain beat in the final", the answer belongs after the verb.
_ASKS_FOR_OBJECT = re.compile(
    r"(?i)(?:whom?|what|which)(?: \S+){0,4}? (?:did|does|do) (?P<clause>\S+ .+?)(?P<rest> (?:in|at|on|during) .+)?"
)


def nearest_part(answer: str, claim: str) -> str:
    """The few sentences that together have most of the claim's words, in their order."""
    parts = sentences(answer)
    if len(parts) <= _LEAST_READ:
        return answer
    unread = {at: set(terms(part)) for at, part in enumerate(parts)}
    lacking = set(terms(claim))
    for count in range(min(_MOST_READ, len(parts))):
        best = max(unread, key=lambda at: len(unread[at] & lacking))
        if count >= _LEAST_READ and len(unread[best] & lacking) < 2:
            break
        lacking -= unread.pop(best)
    return " ".join(part for at, part in enumerate(parts) if at not in unread)


def other_part(answer: str, claim: str) -> str:
    nearest = sentences(nearest_part(answer, claim))
    return " ".join(part for part in sentences(answer) if part not in nearest)


def as_answer(question: str, said: str, gold: str) -> tuple[str, str]:
    return f"Question: {question.rstrip('?')}? Answer: {said}", f"The answer is {gold.rstrip('.')}."


def _as_spelled_in(answer: str, gold: str) -> str:
    """To the model, a name in other capitals is another name."""
    bare = re.sub(r"(?i)^(?:the|an?) ", "", gold)
    found = re.search(rf"(?i)(?<!\w)(?:(?:the|an?) )?{re.escape(bare)}(?!\w)", answer)
    return found[0] if found else gold.title() if gold.isupper() and len(gold) > 5 else gold


def _in_place(question: str, gold: str) -> str:
    if asked := _ASKS_FOR_OBJECT.fullmatch(question):
        return f"{asked['clause']} {gold}{asked['rest'] or ''}."
    filled, count = _QUESTION_WORD.subn(lambda _: gold, question, 1)
    return f"{filled}." if count else f"{question}: {gold}."


def statements(question: str, answer: str, gold: str) -> Iterator[tuple[str, str]]:
    """Ways to claim that the reference is the answer, the surest first. The model misreads each on other questions."""
    said = nearest_part(answer, gold)
    # An answer that takes something back does so at its end.
    said += "".join(f" {last}" for last in sentences(answer)[-1:] if not said.endswith(last))
    gold = _as_spelled_in(said, gold.rstrip("."))
    if not (question := question.rstrip("?")):
        yield said, gold
        return
    yield as_answer(question, said, gold)
    yield f"{question}? {said}", _in_place(question, gold)
    yield f"{question}? {said}", f"{question}? {gold}"
