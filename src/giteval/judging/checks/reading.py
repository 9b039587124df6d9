"""Checks on what a reader takes from the answer. Their patterns are slow to compile, so they are imported late."""

import math
import re
from decimal import Decimal

from giteval.analysis.answers.folding import as_seen
from giteval.analysis.sample import Sample
from giteval.judging.checks.base import Check, CheckError, either
from giteval.judging.outcomes import Decided, Grade
from giteval.records.definitions import Case
from giteval.wording import listed, preview, quoted


class Mentions(Check):
    name = "mentions"
    # It always ignores case. The key is allowed so that a criterion can change from `contains` with no other edit.
    options = ("ignore_case",)
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        self._values = self.needles(case.expected, "expected", lambda text: as_seen(text).strip())

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.mentions import first_mentioned

        if found := first_mentioned(sample.answer, self._values):
            return Decided(f"mentions {quoted(found, 60)}", passed=self.wanted)
        return Decided(f"does not mention {either(self._values)}{self._near(sample.answer)}", passed=not self.wanted)

    def _near(self, answer: str) -> str:
        for value in self._values:
            if part := re.search(re.escape(value), answer, re.IGNORECASE):
                before = re.split(r"\s", answer[max(0, part.start() - 20) : part.start()])[-1]
                after = re.split(r"\s", answer[part.end() : part.end() + 20])[0]
                return f", which is only part of {quoted(before + part[0] + after)}"
        return ""


class NotMentions(Mentions):
    name = "not_mentions"
    wanted = False


class FinalNumber(Check):
    name = "number"
    options = ("tolerance",)
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        from giteval.analysis.answers.numbers import amounts

        if not math.isfinite(self.criterion.tolerance or 0):
            raise CheckError("`tolerance` must be a finite number.")
        self._tolerance = Decimal(str(self.criterion.tolerance or 0))
        self._golds = []
        for text in self.texts(case.expected, "expected"):
            # GSM8K's golds give the working, and then the number after this mark.
            found = amounts(text.rpartition("####")[2])
            if len(found) != 1:
                fix = "Write it in digits, such as 12.5, or use mentions."
                raise CheckError(f"number needs one number to compare with, and {quoted(text)} has {len(found)}. {fix}")
            self._golds += found

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.numbers import final_amount

        wanted = listed((preview(gold.written, 40) for gold in self._golds), 3).replace(", ", " or ")
        wanted = f"within {self._tolerance.normalize():f} of {wanted}" if self._tolerance else wanted
        if (found := final_amount(sample.answer)) is None:
            return Decided(f"has no number in digits, and needs {wanted}", passed=False)
        passed = any(abs(found.value - gold.value) <= self._tolerance for gold in self._golds)
        reason = f"the final number is {preview(found.written, 40)}, which is {'' if passed else 'not '}{wanted}"
        return Decided(reason, passed=passed)


class ChosenOption(Check):
    name = "choice"
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        from giteval.analysis.answers.choices import letter_in

        self._letters = []
        # A value such as `B) Zinc` also gives the option's text, which is the same answer.
        self._options: list[str] = []
        for text in self.texts(case.expected, "expected"):
            if (letter := letter_in(text.partition(") ")[0])) is None:
                raise CheckError(f"choice needs an option's letter, not {quoted(text)}. Give one, or use mentions.")
            self._letters.append(letter)
            self._options += filter(None, [text.partition(") ")[2].strip()])

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.choices import chosen, letter_in
        from giteval.analysis.answers.overlap import exact_match

        if self._options and not letter_in(sample.answer) and exact_match(sample.answer, self._options):
            return Decided(f"is the text of the option, {either(self._options)}", passed=True)
        letters, wanted = chosen(sample.answer), " or ".join(dict.fromkeys(self._letters))
        if len(letters) != 1:
            found = f"does not settle between {listed(letters)}" if letters else "chooses no option"
            return Decided(f"{found}, and needs {wanted}", passed=False)
        passed = letters[0] in self._letters
        return Decided(f"chooses {letters[0]}{'' if passed else f', not {wanted}'}", passed=passed)
