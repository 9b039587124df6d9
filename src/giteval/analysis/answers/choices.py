"""The lettered options that an answer chooses."""

from typing import NamedTuple

import regex

from giteval.analysis.answers.declarations import Declaration, line_of, own_part, standing_in
from giteval.analysis.answers.folding import as_read, without_markdown

# How much text on each side of a letter says what it is.
_REACH = 80
# Letters that are run together, as in "ACD", are options only up to this one. "DNA" is a word.
_LAST_USUAL_LETTER = "H"
_LETTER = regex.compile(r"(?<![\p{Cased}\d°]|\w['.&-])[A-Za-z](?![\p{Cased}\d+#]|['&-]\p{Cased}|\.\p{Cased}\b)")
_LATEX = regex.compile(r"\\(?:text|math)[a-z]{0,4}|\\[()\[\]]|[${}]")
_NOUN = r"(?:options?|choices?|letters?|statements?|选项)"
_OPENING = rf"""[\s:=("'«「\[-]*(?:{_NOUN}[\s:("'\[]*)?$"""
_CLOSING = r"""["')»」\]]*+"""
_SURELY = r"(?:(?:\w+ly|also|still|most|then|therefore|thus|indeed) ){0,2}"


def _before(pattern: str) -> regex.Pattern[str]:
    return regex.compile(f"(?ri)(?:{pattern}){_OPENING}")


def _after(pattern: str) -> regex.Pattern[str]:
    return regex.compile(f"(?i){_CLOSING}(?:{pattern})")


_DECLARED = _before(
    rf"\b(?:answers?|(?:correct|right|best|final|true|my) (?:{_NOUN}|ones?))(?: here| to (?:this|the) question)?"
    rf"""(?:"?:|\s*=| {_SURELY}(?:is|are|to|(?:would|must|should|will|has to|seems to) be))?\s*{_SURELY}"""
    rf"|\b(?:pick|choose|select|chose|I think it(?:'s| is)"
    r"|(?:go|going) (?:with|for)|settle on|opt for|I(?:'d| would) say)"
    r"|答案[是为為]?|[选選][择擇]?|(?:正解|答え)は|정답은"
    r"|\b(?:respuesta|réponse|antwort|resposta)(?: \w+)? (?:es|est|ist|é)"
)
_CONFIRMED = _after(
    rf" (?:is|are|seems?|must be) {_SURELY}(?:the |my |all |both )?(?:correct|right|best|answers?|choices?)\b"
    r"(?! only| if)|\s?[都均]?是?正确"
)
_CONCLUDED = _before(
    rf"\b(?:so|therefore|thus|hence|actually|wait|but|leaves|it's|it is|it must be),? {_SURELY}|所以|因此"
)
_DENIED = _before(
    r"(?:\b(?:not|never|cannot|neither|nor|rather than|instead of|unlike|except|eliminate|remove|drop|rules? out)"
    r"|n't)"
    r"(?: (?:be|pick|choose|select|go with|think it's|think the answer is))?"
    r"|\b(?:wrong|incorrect|tempting) (?:answer|option|choice)(?: is)?|不[是选選]|排除"
    r"|\b(?:(?:mistake|tempting|tempted|wrong)(?: is)? to|might|may) (?:pick|choose|select)"
)
_REJECTED = _after(
    rf" (?:(?:is|are|was) {_SURELY}(?:all |both )?(?:not|wrong|incorrect|false|out|(?:a )?distractors?)"
    r"|(?:is|are)n't|can't|cannot|doesn't|does not)\b"
    r"|\? no\b|\s?(?:是?错|不[对正])"
)
_JOINED = _after(
    rf"""\s?(?:,? ?(?:or|and|nor|as well as|plus|und|et|y)(?: maybe| perhaps| possibly| also)?|[,/&、，或和与及])"""
    rf"""\s?(?:{_NOUN} )?[(\["']?"""
)
# In a set, a letter may come with its option's text, or with a ruling on it.
_JOINED_IN_SET = _after(r"(?:[.:]? \([^()\n]*+\)|(?<=\)) [^,;.\n]+?)(?:,? (?:and|or)|[,;]) \(?")
_BARE_SET = regex.compile(r"(?is)(?!.*(?:\[ \]|[☐❌✗✘?]))[\W_]*+((?:[a-z](?:[\W_]|\b(?:and|und|et)\b|[和与及])*+)++)")
_RUN_TOGETHER = regex.compile(r"(?<![\p{Cased}\d])[A-Z](?:(?:[ +;]|[+;] | \+ )?[A-Z]){1,25}+(?![\p{Cased}\d])")
_RULED_OUT = regex.compile(
    r"(?i)[^\n]*?(?:[❌✗✘]|(?:[:(—|-]|\)|\.| is) ?(?:incorrect|false|wrong|no|not (?:correct|true|right))"
    r"\b ?(?:[.,:;)(—|-]|$|because))",
    regex.MULTILINE,
)
_TICKED = regex.compile(r"(?i)\[x\](?= \(?[a-z]\b)|[☑☒✅✓✔]")
_UNTICKED = regex.compile(r"(?r)(?:\[ \]|[☐❌✗✘]) ?\(?$")
_OFFERS = regex.compile(r"\b(?:or|maybe|perhaps|possibly)\b|或")
_WRONG_ONES = regex.compile(
    rf"(?ims)^[ #>-]*+(?:the )?(?:incorrect|wrong|false)(?: {_NOUN}| answers?| ones?)?(?: are)?:\s*+"
    r".*?(?=\n\s*?\n|(?:\n|\. )[ #>-]*+(?:the )?(?:correct|right|true|final|answer)|\Z)"
)
_ADDS = regex.compile(r"(?i)\b(?:also|too|as well|additionally)\b|也")
_ENDS_CLAUSE = _after(r" *+(?:[.,;:!?。，—\n]|$)|(?<=[)\]])")
_ENDS_SENTENCE = _after(r" *+(?:[.!。\n]|$)")
_STARTS_SENTENCE = regex.compile(r"""(?r)(?:^|[.!?:\n。"])[\s"'(>#-]*$""")
_STARTS_LINE = regex.compile(rf"(?ri)(?:^|\n)[ >#(\[|-]*+(?:{_NOUN} \(?)?$")
_LABEL_END = regex.compile(r"[).:\]]| *+(?:[-—|]|\n|$)")
_NAMED = regex.compile(rf"(?ri){_NOUN} $")
_NO_NOUN = regex.compile(r" (?:is|was|and|or|nor|but|because|since|as|seems|looks|fits|would|cannot|isn't)\b")


class _Group(NamedTuple):
    """Letters that are named together, with the text before and after them."""

    letters: list[str]
    before: str
    after: str
    # As in "A or B".
    is_either: bool

    @property
    def is_label(self) -> bool:
        return bool(_STARTS_LINE.search(self.before) and _LABEL_END.match(self.after))


def letter_in(text: str) -> str | None:
    """For a text that is one letter, with at most brackets and a full stop."""
    match = regex.fullmatch(r"\W*+([A-Za-z])\W*+", as_read(text))
    return match[1].upper() if match else None


def _is_option(letter: str, before: str, after: str) -> bool:
    stands_alone = bool(_ENDS_CLAUSE.match(after))
    if _NAMED.search(before):
        return stands_alone or letter != "I"
    if letter.islower():
        is_label = after.startswith(")") and (before.endswith((" (", "\n(", "\n")) or before in ("", "("))
        is_word = letter in "ai" and not stands_alone and not _NO_NOUN.match(after)
        is_said = _DECLARED.search(before) or _CONFIRMED.match(after) or before.endswith(" or ")
        return is_label or (not is_word and bool(is_said))
    if letter == "I":
        return stands_alone or after.startswith(" is ")
    is_article = letter == "A" and _STARTS_SENTENCE.search(before) and regex.match(r""" ["']?[\p{Cased}\d]""", after)
    return not is_article or bool(_NO_NOUN.match(after))


def _groups(text: str, *, as_set: bool) -> list[_Group]:
    groups: list[_Group] = []
    end = 0
    for match in _LETTER.finditer(text):
        before, after = text[max(0, match.start() - _REACH) : match.start()], text[match.end() : match.end() + _REACH]
        if not _is_option(match[0], before, after):
            continue
        joints = (_JOINED, _JOINED_IN_SET) if as_set else (_JOINED,)
        link = next(filter(None, (joint.fullmatch(text, end, match.start()) for joint in joints if groups)), None)
        # In "not A, B" and in "B, A is wrong", the comma starts a new clause.
        if link and "," in link[0] and (_DENIED.search(groups[-1].before) or after.startswith(" is")):
            link = None
        letters, before, _, is_either = groups.pop() if link else _Group([], before, after, False)
        letters.append(match[0].upper())
        groups.append(_Group(letters, before, after, is_either or bool(link and _OFFERS.search(link[0]))))
        end = match.end()
    return groups


def letters_in(text: str) -> list[str] | None:
    """For a text that is only letters, as in "A, C and D" or "ACD". A word is not, unless it is in order."""
    if not (match := _BARE_SET.fullmatch(as_read(text))):
        return None
    runs = [
        run for run in regex.findall("[A-Za-z]+", match[1]) if run.lower() not in ("and", "und", "et") and run != "y"
    ]
    return list(dict.fromkeys("".join(runs).upper())) if all(map(_is_letters, runs)) else None


def _is_letters(run: str) -> bool:
    is_sorted = list(run) == sorted(set(run))
    is_early = len(set(run)) == len(run) and max(run.upper()) <= _LAST_USUAL_LETTER
    return len(run) == 1 or (is_early and (run.isupper() or (run.islower() and is_sorted)))


def _spelled_out(run: regex.Match[str]) -> str:
    return ", ".join(letters_in(run[0]) or [run[0]]) if "I" not in run[0] else run[0]


def _is_ruled_out(group: _Group, *, as_set: bool) -> bool:
    is_marked = as_set and (_UNTICKED.search(group.before) or (group.is_label and _RULED_OUT.match(group.after)))
    return bool(is_marked or _DENIED.search(group.before) or _REJECTED.match(group.after))


def _stated_after(group: _Group, stated: list[str], *, as_set: bool) -> list[str] | None:
    """What the answer has declared once it comes to these letters, or None if it only names them."""
    letters, before, after, _ = group
    is_declared, is_confirmed = _DECLARED.search(before), _CONFIRMED.match(after)
    if as_set:
        is_added = stated and _ADDS.search(before[-15:] + after[:25].partition(".")[0])
        # "A is correct" leaves room for others.
        if is_added or (is_confirmed and not letters[1:]):
            return stated + letters
        # The first line of a list.
        if is_declared and group.is_label and not letters[1:]:
            return []
    if is_declared or is_confirmed:
        # "Answer A says that..." only discusses it.
        return stated if stated and before.lower().endswith("answer ") and not _ENDS_CLAUSE.match(after) else letters
    return letters if _CONCLUDED.search(before) and _ENDS_SENTENCE.match(after) else None


def _chosen_in(text: str, *, as_set: bool) -> tuple[list[str], bool]:
    """The letters, and whether it offers some of them as alternatives."""
    text = _LATEX.sub("", without_markdown(as_read(text))).strip()
    if as_set:
        text = _RUN_TOGETHER.sub(_spelled_out, _TICKED.sub("", _WRONG_ONES.sub("", text)))
    if bare := letters_in(text) if as_set else list(letter_in(text) or ""):
        return bare, False
    stated: list[str] = []
    labels: list[str] = []
    named: list[str] = []
    unsure: set[str] = set()
    for group in _groups(text, as_set=as_set):
        letters = group.letters
        if _is_ruled_out(group, as_set=as_set):
            stated, labels, named = ([one for one in kept if one not in letters] for kept in (stated, labels, named))
            continue
        if (now := _stated_after(group, stated, as_set=as_set)) is not None:
            stated, labels = now, letters if as_set else labels
            unsure -= set(letters)
        elif group.is_label:
            labels = labels + letters
        named += letters
        unsure |= set(letters) if group.is_either else set()
    found = list(dict.fromkeys(stated or labels or named))
    return found, not unsure.isdisjoint(found)


def chosen(answer: str, *, as_set: bool = False) -> tuple[list[str], bool]:
    """The letters that it chooses or leaves open, and whether it has settled on them."""

    def letters_of(found: Declaration) -> list[str]:
        return _chosen_in(found.said, as_set=as_set)[0]

    text, declarations = own_part(answer, letters_of)
    # Phrases are read with the rest, since later words may rule a letter out.
    if (found := standing_in(text, declarations, letters_of)) and found.form == "mark":
        text = line_of(text, found).lstrip("#") if text[found.start] == "#" else found.said
    letters, is_either = _chosen_in(text, as_set=as_set)
    return letters, bool(letters) and not is_either if as_set else len(letters) == 1
