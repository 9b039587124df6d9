"""Inspect's multiple choice: lettered options, and a target that is a letter or an option's text."""

from string import ascii_uppercase

from giteval.records.base import Json
from giteval.records.encoding.codec import as_text
from giteval.runtime.messages.chat import is_chat
from giteval.suites.importers.base import UntranslatableError


def split_choices(cell: str) -> list[str]:
    """At commas or else at spaces, as Inspect does, unless it has one option a line."""
    parts = cell.strip().splitlines() if "\n" in cell.strip() else cell.split(",") if "," in cell else cell.split()
    return [part.strip() for part in parts if part.strip()]


def _letters(choices: list[str]) -> list[str]:
    if len(choices) > len(ascii_uppercase):
        raise UntranslatableError("it has more `choices` than there are letters")
    return list(ascii_uppercase[: len(choices)])


def with_options(question: Json, choices: list[str], *, several: bool) -> Json:
    options = "\n".join(f"{letter}) {choice}" for letter, choice in zip(_letters(choices), choices, strict=True))
    wanted = "the letters of all the right options" if several else "the letter of your choice"
    asked = f"{options}\n\nAnswer with {wanted}."
    if not is_chat(question):
        return f"{as_text(question)}\n\n{asked}"
    *earlier, last = question
    if last["role"] == "user" and isinstance(last.get("content"), str):
        return [*earlier, {**last, "content": f"{last['content']}\n\n{asked}"}]
    return [*question, {"role": "user", "content": asked}]


def _letter_of(target: str, choices: list[str]) -> str:
    letters = _letters(choices)
    folded = [choice.strip().casefold() for choice in choices]
    if target in letters:
        return target
    if target in choices:
        return letters[choices.index(target)]
    if target.casefold() in folded:
        return letters[folded.index(target.casefold())]
    if (letter := target.strip("().").upper()) in letters:
        return letter
    raise UntranslatableError("its target is neither the letter nor the text of one of its `choices`")


def choice_criterion(targets: list[str], choices: list[str]) -> dict[str, Json]:
    """Inspect requires all of several targets, which may be run together, as in `AC`."""
    from giteval.analysis.answers.choices import letters_in

    if not targets:
        raise UntranslatableError("it has `choices` and no target")
    texts = {choice.strip().casefold() for choice in choices}
    parts = (
        [target] if target.casefold() in texts else letters_in(target) or [target] for target in map(str.strip, targets)
    )
    letters = sorted({_letter_of(target, choices) for part in parts for target in part})
    if letters[1:]:
        return {"check": "choice", "value": letters, "all": True}
    return {"check": "choice", "value": f"{letters[0]}) {choices[ascii_uppercase.index(letters[0])]}"}
