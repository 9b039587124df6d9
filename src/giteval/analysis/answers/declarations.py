"""Where an answer says what its result is, as in "#### 36" or "The answer is 36"."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

# How much text after a phrase can be what it declares.
_REACH = 200
_STRONG = ("mark", "final")
_BOXED = regex.compile(r"\\(?:boxed|fbox)\s*+\{(?P<whole>(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_LABELLED_QUESTION = r"(?:Q|Question|Problem|Exercise|User|Human|问题|题目) ?\d{0,3}[*_]{0,2} ?[:：]"
_DECLARATION = regex.compile(
    rf"""
      {_BOXED.pattern}
    # A number that stands alone, before its explanation.
    | \A[\s*]*+(?P<label>)(?=\p{{Sc}}?-?\d[\d,]*+(?:\.\d++)?(?-i:%|[ ][a-z]++)?[.*]*+[ ]*+\n\s*?\n)
    | <(?P<tag>(?:final_)?answer|result|solution)>(?P<whole>[^<>]{{1,{_REACH}}}+)</(?P=tag)>
    | \[\[(?P<whole>[^\[\]\n]{{1,40}}+)\]\](?![(\]])
    | "(?:final_?)?answer"\s*+:\s*+(?:"(?P<whole>[^"\n]*+)"|(?P<whole>-?\d[\d.e+-]*+|\[[^\[\]]*+\]))
    # GSM8K's mark. A heading has a title instead, which may have a number before it.
    | (?P<mark>(?<!\#)\#{{4}})(?!\#|[ *]*+(?:(?:\d++|\w)[.):](?:\d++\.?)?[ *]++\S|(?-i:(?:\d++[ ])?\p{{Lu}}\p{{Ll}})
        (?<!Qu|Pr|Ex)))
    | (?P<final>\bfinal[ ](?:answer|result|number|date|value)s?|最[终終]答案)(?&verb)
    | (?:\banswers?(?:[ ]here|[ ]to[ ](?:this|the|your)[ ](?:question|problem))?|答案)(?=[*_]*+[ ]?(?![:：=\n]))(?&verb)
    | \b(?:respuesta|réponse|antwort|resposta|risposta)(?:[ ]\w++)?[ ](?:es|est|ist|lautet|é|è)\b
    | (?:正解|答え)は | 정답은
    | (?P<label>(?:\b(?:answers?|ans|respuesta|réponse|antwort|resposta|risposta|ответ)|答案?
        |^[ *\#>-]*+(?:result|solution|output))[*_]*+[ ]?[:：=\n])
    (?(DEFINE)(?P<verb>[*_]*+(?:[ ]?[:：=\n]|[是为為]
        |[ ](?:(?:\w+ly|also|still|then|therefore|thus|indeed)[ ])?(?:is|are|(?:would|must|should|will)[ ]be)\b)))
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.MULTILINE,
)
_FILLER = regex.compile(r"(?:[\s:：*_`]|\\[\[(]|\$\$)*+")
# The end of the sentence, or the start of its reasons.
_END = regex.compile(
    rf"(?<!\b(?:[A-Z][a-z]{{1,3}}|approx|i\.e|\d\d?(?=\. \p{{L}}++ \d{{4}})))\.(?=[*_]*+(?:\s|$))"
    rf"|\.(?= \p{{Lu}}\p{{Ll}}*+\b(?! \d))"
    rf"|[!?\n。；;—(（]|, (?:not|but|and|with|after|if|when|given|assuming)\b| - (?=\p{{L}})"
    rf"|\b(?:because|since|as|(?<!\d\D{{1,12}}\d[\d.]*,? )which|instead of|rather than)\b"
    rf"|因为|{_LABELLED_QUESTION}"
)
_SUPPOSED = regex.compile(
    r"(?ri)(?:\b(?:if|whether|suppose|assume|(?:might|may|could|would|some|many)(?: \w+)? (?:think|say|guess)"
    r"|thought|said)(?: that)?(?: the| your| my)?(?: correct| right)?"
    r"|\b(?:wrong|incorrect|tempting|naive|previous|first|initial|intermediate|your)) $"
)
# A doubt that only leads to a check is none.
_WITHDRAWN = regex.compile(
    r"(?ri)(?:^|[.!?。\n,] ?)[\s*(]*(?:(?:but |oh,? )?wait|hmm+|actually|correction|oops|sorry|no(?=[,.!:])|I meant?)\b"
    r"(?!,? (?:let me|let's|I'll|to) (?:double.?|re-?)?(?:check|verify|confirm))"
    r"|\b(?:made an? (?:mistake|error)|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right))|不对|更正"
)
_FURTHER_QUESTION = regex.compile(rf"(?<![\w'] ?){_LABELLED_QUESTION}|(?<=\d ){_LABELLED_QUESTION}")


class Declaration(NamedTuple):
    said: str
    start: int
    end: int
    # `mark` is a form that is kept for results, and `final` says that it is final.
    # A `label`, such as "Answer:", may also head the working. A `correction` is all that follows a change of mind.
    form: str


def last_boxed(text: str) -> str | None:
    boxes = _BOXED.findall(text)
    return str(boxes[-1]) if boxes else None


def _declarations(text: str) -> Iterator[Declaration]:
    for match in _DECLARATION.finditer(text):
        if match["whole"] is not None:
            yield Declaration(match["whole"], *match.span(), "mark")
        elif not _SUPPOSED.search(text[max(0, match.start() - 40) : match.start()]):
            filler = _FILLER.match(text, match.end(), match.end() + _REACH)
            start = filler.end() if filler else match.end()
            stop = _END.search(text, start + 1, start + _REACH)
            said = text[start : stop.start() if stop else start + _REACH]
            is_list = "\n" in text[match.start() : start] and regex.match(r"\d++[.)] \S", text[start : start + 9])
            form = next((name for name in ("mark", "final", "label") if match[name] is not None), "phrase")
            if not (is_list or regex.match(r"(?i)not\b|不", said)):
                yield Declaration(said, match.start(), start + len(said), form)


def _starts_anew(answer: str, latest: Declaration, found: Declaration) -> bool:
    between = answer[latest.end : found.start]
    # A model may ask itself smaller questions on the way to a final answer.
    is_asked = ("?" in between or "？" in between) and (found.form != "final" or latest.form in _STRONG)
    is_new = is_asked or answer[latest.start] == answer[found.start] == "#"
    return bool(_FURTHER_QUESTION.search(between) or (is_new and not _WITHDRAWN.search(between)))


def line_of(answer: str, found: Declaration) -> str:
    """From where it starts to the end of its line, since what it says may go on past a comma."""
    rest = answer[found.end : found.end + _REACH].partition("\n")[0]
    return answer[found.start : found.end] + _FURTHER_QUESTION.split(rest, 1)[0]


def own_part(answer: str, has_value: Callable[[Declaration], object]) -> tuple[str, list[Declaration]]:
    """With its declarations, and without a further question that a model made up once it had answered."""
    own: list[Declaration] = []
    for found in filter(has_value, _declarations(answer)):
        if own and _starts_anew(answer, own[-1], found):
            answer = answer[: found.start]
            break
        own.append(found)
    else:
        if not (own and _FURTHER_QUESTION.search(answer, own[-1].end)):
            return answer, own
    return answer[: own[-1].start] + line_of(answer, own[-1]), own


def declared(answer: str, has_value: Callable[[Declaration], object]) -> Declaration | None:
    return standing_in(*own_part(answer, has_value), has_value)


def standing_in(text: str, own: list[Declaration], has_value: Callable[[Declaration], object]) -> Declaration | None:
    """What it declares last and does not take back. A passing "the answer is" does not replace a mark."""
    standing = None
    for before, found in zip([None, *own], own, strict=False):
        is_weaker = standing and standing.form in _STRONG and found.form not in _STRONG
        if not (before and is_weaker) or _WITHDRAWN.search(text[before.end : found.start]):
            standing = found
    start = standing.end if standing else 0
    if (doubt := _WITHDRAWN.search(text[start:])) and (standing or doubt.start()):
        correction = Declaration(text[start + doubt.end() :], start + doubt.end(), len(text), "correction")
        return correction if has_value(correction) else standing
    return standing
