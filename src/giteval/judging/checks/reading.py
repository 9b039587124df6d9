"""Checks on what a reader takes from the answer. Their patterns are slow to compile, so they are imported late."""

import datetime
import re
from decimal import Decimal

from giteval.analysis.answers.folding import as_seen
from giteval.analysis.sample import Sample
from giteval.judging.checks.base import Check, CheckError, either
from giteval.judging.outcomes import Decided, Grade, Pending
from giteval.records.definitions import Case
from giteval.wording import listed, preview, quoted

_DECIDE = 'Decide it with `giteval review`, or have the agent end with "Answer:" and one whole date.'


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
    version = 2
    options = ("tolerance",)
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        from giteval.analysis.answers.numbers import amounts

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
        from giteval.analysis.answers.numbers import final_amounts

        wanted = listed((preview(gold.written, 40) for gold in self._golds), 3).replace(", ", " or ")
        wanted = f"within {self._tolerance.normalize():f} of {wanted}" if self._tolerance else wanted
        if not (offered := final_amounts(sample.answer)):
            return Decided(f"has no number in digits, and needs {wanted}", passed=False)
        if offered[1:]:
            between = listed(preview(amount.written, 40) for amount in offered)
            return Decided(f"does not settle between {between}, and needs {wanted}", passed=False)
        [found] = offered
        passed = any(abs(found.value - gold.value) <= self._tolerance for gold in self._golds)
        reason = f"the final number is {preview(found.written, 40)}, which is {'' if passed else 'not '}{wanted}"
        return Decided(reason, passed=passed)


class ChosenOption(Check):
    name = "choice"
    version = 2
    options = ("all",)
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        from giteval.analysis.answers.choices import letter_in, letters_in

        self._letters: list[str] = []
        # A value such as `B) Zinc` also gives the option's text, which is the same answer.
        self._options: list[str] = []
        for text in self.texts(case.expected, "expected"):
            several = letters_in(text) if self.criterion.all and not re.fullmatch(r"\(?\w\) [^()]+", text) else None
            label, _, option = ("", "", "") if several else text.partition(") ")
            if not (letters := several or list(letter_in(label) or "")):
                fix = "Set `all: true` if each is required" if letters_in(text) else "Give one, or use mentions"
                raise CheckError(f"choice needs an option's letter, not {quoted(text)}. {fix}.")
            self._letters += [letter for letter in letters if letter not in self._letters]
            self._options += filter(None, [option.strip()])

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.choices import chosen, letter_in
        from giteval.analysis.answers.overlap import exact_match

        is_one_enough = not (self.criterion.all and self._letters[1:])
        if (
            is_one_enough
            and self._options
            and not letter_in(sample.answer)
            and exact_match(sample.answer, self._options)
        ):
            return Decided(f"is the text of the option, {either(self._options)}", passed=True)
        letters, is_settled = chosen(sample.answer, as_set=bool(self.criterion.all))
        wanted = ", ".join(sorted(self._letters)) if self.criterion.all else " or ".join(self._letters)
        if not is_settled:
            found = f"does not settle between {listed(letters)}" if letters else "chooses no option"
            return Decided(f"{found}, and needs {wanted}", passed=False)
        passed = set(letters) == set(self._letters) if self.criterion.all else letters[0] in self._letters
        return Decided(f"chooses {', '.join(sorted(letters))}{'' if passed else f', not {wanted}'}", passed=passed)


class StatedDate(Check):
    name = "date"
    options = ("day_first",)
    yields_to_plugin = True

    def configure(self, case: Case) -> None:
        self._golds = list(map(self._gold, self.texts(case.expected, "expected")))

    def _gold(self, text: str) -> datetime.date:
        from giteval.analysis.answers.dates import dates

        found = dates(text, self.criterion.day_first)
        year, month, day = min(found[0].readings) if len(found) == 1 and found[0].is_exact else (None, 0, None)
        if not (year and day) or year < 100:
            fix = "Write a day that exists, with its month and year, such as 2031-03-04, or use mentions."
            raise CheckError(f"date needs one whole date to compare with, and {quoted(text)} is not one. {fix}")
        if len(found[0].readings) > 1:
            days = " or ".join(f"{datetime.date(year, month, day or 1)}" for _, month, day in sorted(found[0].readings))
            raise CheckError(f"the date {quoted(text)} could be {days}. Write one of those, or set `day_first`.")
        first = re.match(r"(\d\d?)\W+\d", found[0].written) if self.criterion.day_first is not None else None
        if first and int(first[1]) != (day if self.criterion.day_first else month):
            raise CheckError(f"the date {quoted(text)} is not in the order that `day_first` says. Correct one of them.")
        return datetime.date(year, month, day)

    def check(self, sample: Sample) -> Grade:
        from giteval.analysis.answers.dates import stated_dates

        wanted = " or ".join(map(str, self._golds[:3]))
        if not (found := stated_dates(sample.answer, self.criterion.day_first)):
            return Decided(f"gives no date, and needs {wanted}", passed=False)
        said = listed(dict.fromkeys(quoted(date.written, 40) for date in found), 3)
        fits = [[any(map(reading.may_be, self._golds)) for reading in date.readings] for date in found]
        if not any(map(any, fits)):
            return Decided(f"gives {said}, not {wanted}", passed=False)
        if not all(map(any, fits)):
            return Pending(f"gives several dates, {said}, and any may be its answer. {_DECIDE}")
        # A date that is said in full settles what its other mentions mean.
        if any(date.is_exact and all(fit) for date, fit in zip(found, fits, strict=True)):
            return Decided(f"gives {said}, which is {wanted}", passed=True)
        if found[0].is_exact and not any(map(str.isalpha, found[0].written)):
            return Pending(f"gives {said}, which could be day first or month first. Set `day_first` to true or false.")
        return Pending(f"gives {said}, which may or may not be {wanted}. {_DECIDE}")
