"""Checks on the answer's text."""

from functools import cache
from typing import Any

from giteval.analysis.answers.folding import as_seen, caseless, composed
from giteval.analysis.sample import Sample
from giteval.judging.checks.base import Check, CheckError, either
from giteval.judging.outcomes import Decided, Grade, Scored, held_to
from giteval.records.definitions import Case
from giteval.wording import beside, preview, quoted

_REGEX_SECONDS = 5


class Equals(Check):
    name = "equals"
    version = 2
    options = ("ignore_case",)

    def configure(self, case: Case) -> None:
        self._golds = self.texts(case.expected, "expected")

    def fold(self, text: str) -> str:
        return caseless(text) if self.criterion.ignore_case else composed(text)

    def check(self, sample: Sample) -> Grade:
        answer = self.fold(sample.answer)
        golds = list(map(self.fold, self._golds))
        if answer in golds:
            return Decided(f"equals {either(self._golds)}", passed=True)
        nearly = answer.split() in [gold.split() for gold in golds]
        return Decided(f"differs from {either(self._golds)}{' only in white space' if nearly else ''}", passed=False)


class Contains(Check):
    name = "contains"
    version = 2
    options = ("ignore_case",)

    def configure(self, case: Case) -> None:
        needles = self.needles(case.expected, "expected")
        self._needles = [(needle, self.fold(needle), f"contains {quoted(needle, 60)}") for needle in needles]
        self._without = Decided(f"does not contain {either(needles)}", passed=not self.wanted)

    def fold(self, text: str) -> str:
        return caseless(as_seen(text)) if self.criterion.ignore_case else as_seen(text)

    def check(self, sample: Sample) -> Grade:
        answer = self.fold(sample.answer)
        for needle, folded, reason in self._needles:
            # A value that is only an unusual space or an invisible mark is a search for that very character.
            is_literal = not needle.isascii() and not folded.strip()
            if needle in sample.answer if is_literal else folded in answer:
                return Decided(reason, passed=self.wanted)
        return self._without


class NotContains(Contains):
    name = "not_contains"
    wanted = False


@cache
def _compile(pattern: str, ignore_case: bool) -> Any:
    # Unlike `re`, it can give up on a pattern that backtracks for ever.
    import regex

    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise CheckError(f"{pattern!r} is not a valid regular expression: {error}.") from None


class Regex(Check):
    name = "regex"
    version = 2
    options = ("ignore_case",)

    def configure(self, case: Case) -> None:
        sources = self.needles(case.expected, "expected")
        patterns = [_compile(composed(source), self.criterion.ignore_case) for source in sources]
        self._patterns = [(pattern, preview(pattern.pattern)) for pattern in patterns]
        self._shown = " or ".join(f"/{preview(source)}/" for source in sources)

    def check(self, sample: Sample) -> Grade:
        for pattern, shown in self._patterns:
            if match := pattern.search(composed(sample.answer), timeout=_REGEX_SECONDS):
                return Decided(f"{quoted(match[0], 60)} matches /{shown}/", passed=self.wanted)
        return Decided(f"nothing matches {self._shown}", passed=not self.wanted)


class NotRegex(Regex):
    name = "not_regex"
    wanted = False


class ExactMatch(Check):
    name = "exact_match"
    version = 2

    def configure(self, case: Case) -> None:
        self._golds = self.texts(case.expected, "expected")

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.overlap import exact_match

        matches = exact_match(sample.answer, self._golds)
        return Decided(f"{'matches' if matches else 'does not match'} {either(self._golds)}", passed=matches)


class TokenF1(ExactMatch):
    name = "token_f1"
    options = ("min",)

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.overlap import token_f1

        score = token_f1(sample.answer, self._golds)
        least = self.criterion.threshold
        reason = f"F1 is {beside(score, least)} against {either(self._golds)}, and needs {least:.12g}"
        return held_to(least, Scored(reason, score))
