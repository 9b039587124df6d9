"""The lettered option that an answer chooses."""

import regex

from giteval.analysis.answers.folding import as_read, without_markdown
from giteval.analysis.answers.numbers import last_boxed

# How much text on each side of a letter says what it is.
_REACH = 80
_LETTER = regex.compile(r"(?<![\p{Cased}\d°]|\w['.&-])[A-Za-z](?![\p{Cased}\d+#]|['&-]\p{Cased}|\.\p{Cased}\b)")
_LATEX = regex.compile(r"\\(?:text|math)[a-z]{0,4}|\\[()\[\]]|[${}]")
_NOUN = r"(?:option|choice|letter|选项)"
_OPENING = rf"""[\s:=("'«「\[-]*(?:{_NOUN}[\s:("'\[]*)?$"""
_CLOSING = r"""["')»」\]]*+"""
_SURELY = r"(?:(?:\w+ly|also|still|most|then|therefore|thus|indeed) ){0,2}"


def _before(pattern: str) -> regex.Pattern[str]:
    return regex.compile(f"(?ri)(?:{pattern}){_OPENING}")


def _after(pattern: str) -> regex.Pattern[str]:
    return regex.compile(f"(?i){_CLOSING}(?:{pattern})")


_DECLARED = _before(
    rf"\b(?:answer|(?:correct|right|best|final|my) (?:option|choice|one))(?: here| to (?:this|the) question)?"
    rf"""(?:"?:|\s*=| {_SURELY}(?:is|to|(?:would|must|should|will|has to|seems to) be))?\s*{_SURELY}"""
    rf"|\b(?:pick|choose|select|chose|I think it(?:'s| is)"
    r"|(?:go|going) (?:with|for)|settle on|opt for|I(?:'d| would) say)"
    r"|答案[是为為]?|[选選][择擇]?|(?:正解|答え)は|정답은"
    r"|\b(?:respuesta|réponse|antwort|resposta)(?: \w+)? (?:es|est|ist|é)"
)
_CONFIRMED = _after(
    rf" (?:is|seems|must be) {_SURELY}(?:the |my )?(?:correct|right|best|answer|choice)\b(?! only| if)|\s?是?正确"
)
_CONCLUDED = _before(
    rf"\b(?:so|therefore|thus|hence|actually|wait|but|leaves|it's|it is|it must be),? {_SURELY}|所以|因此"
)
_DENIED = _before(
    r"(?:\b(?:not|never|cannot|neither|nor|rather than|instead of|unlike|except|eliminate|rules? out)|n't)"
    r"(?: (?:be|pick|choose|select|go with|think it's|think the answer is))?"
    r"|\b(?:wrong|incorrect|tempting) (?:answer|option|choice)(?: is)?|不[是选選]|排除"
    r"|\b(?:(?:mistake|tempting|tempted|wrong)(?: is)? to|might|may) (?:pick|choose|select)"
)
_REJECTED = _after(
    rf" (?:(?:is|are|was) {_SURELY}(?:not|wrong|incorrect|false|out)|isn't|can't|cannot|doesn't|does not)\b"
    r"|\? no\b|\s?(?:是?错|不[对正])"
)
_JOINED = _after(rf"\s?(?:,? ?(?:or|and|nor)(?: maybe| perhaps)?|[,/&、或和])\s?(?:{_NOUN} )?[(\[]?")
_ENDS_CLAUSE = _after(r" *+(?:[.,;:!?。，—\n]|$)|(?<=[)\]])")
_ENDS_SENTENCE = _after(r" *+(?:[.!。\n]|$)")
_STARTS_SENTENCE = regex.compile(r"""(?r)(?:^|[.!?:\n。"])[\s"'(>#-]*$""")
_STARTS_LINE = regex.compile(rf"(?ri)(?:^|\n)[ >#(\[-]*+(?:{_NOUN} \(?)?$")
_LABEL_END = regex.compile(r"[).:\]]| *+(?:[-—]|\n|$)")
_NAMED = regex.compile(rf"(?ri){_NOUN} $")
_NO_NOUN = regex.compile(r" (?:is|was|and|or|nor|but|because|since|as|seems|looks|fits|would|cannot|isn't)\b")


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


def _groups(text: str) -> list[tuple[list[str], str, str]]:
    """Letters that are named together, as in "A or B", with the text before and after them."""
    groups: list[tuple[list[str], str, str]] = []
    end = 0
    for match in _LETTER.finditer(text):
        before, after = text[max(0, match.start() - _REACH) : match.start()], text[match.end() : match.end() + _REACH]
        if not _is_option(match[0], before, after):
            continue
        letters: list[str] = []
        link = _JOINED.fullmatch(text, end, match.start()) if groups else None
        # In "not A, B" and in "B, A is wrong", the comma starts a new clause.
        if link and "," in link[0] and (_DENIED.search(groups[-1][1]) or after.startswith(" is")):
            link = None
        if link:
            letters, before, _ = groups.pop()
        letters.append(match[0].upper())
        groups.append((letters, before, after))
        end = match.end()
    return groups


def chosen(answer: str) -> list[str]:
    """One letter if it chooses one, and otherwise all that it leaves open."""
    text = _LATEX.sub("", without_markdown(as_read(last_boxed(answer) or answer))).strip()
    if letter := letter_in(text):
        return [letter]
    declared: list[str] = []
    labels: dict[str, None] = {}
    named: dict[str, None] = {}
    for letters, before, after in _groups(text):
        if _DENIED.search(before) or _REJECTED.match(after):
            declared = [letter for letter in declared if letter not in letters]
            for letter in letters:
                named.pop(letter, None)
                labels.pop(letter, None)
            continue
        if _DECLARED.search(before) or _CONFIRMED.match(after):
            # "Answer A says that..." only discusses it.
            if not (declared and before.lower().endswith("answer ") and not _ENDS_CLAUSE.match(after)):
                declared = letters
        elif _CONCLUDED.search(before) and _ENDS_SENTENCE.match(after):
            declared = letters
        elif _STARTS_LINE.search(before) and _LABEL_END.match(after):
            labels |= dict.fromkeys(letters)
        named |= dict.fromkeys(letters)
    return list(dict.fromkeys(declared) or labels or named)
