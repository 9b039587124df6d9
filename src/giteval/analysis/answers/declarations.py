"""Where an answer says what its result is, as in "#### 36" or "The answer is 36"."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

# How much text after a phrase can be what it declares.
_REACH = 200
_STRONG = ("mark", "final")
_BOXED = regex.compile(r"\\(?:boxed|fbox)\s*+\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_LABELLED_QUESTION = r"(?:Q|Question|Problem|Exercise|User|Human|问题|题目) ?\d{0,3}[*_]{0,2} ?[:：]"
_DECLARATION = regex.compile(
    rf"""
      {_BOXED.pattern.replace("((?:", "(?P<whole>(?:", 1)}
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
    rf"(?<!\b(?:[A-Z][a-z]{{1,3}}|approx|\d\d?(?=\. \p{{L}}++ \d{{4}})))\.(?=[*_]*+(?:\s|$))"
    rf"|\.(?= \p{{Lu}}\p{{Ll}}*+\b(?! \d))"
    rf"|[!?\n。；;—(（]|, (?:not|but|and|with|after|if|when|given|assuming)\b| - (?=\p{{L}})"
    rf"|\b(?:because|since|as|which|instead of|rather than)\b|因为|{_LABELLED_QUESTION}"
)
_SUPPOSED = regex.compile(
    r"(?ri)(?:\b(?:if|whether|suppose|assume|(?:might|may|could|would|some|many)(?: \w+)? (?:think|say|guess)|thought)"
    r"(?: that)?(?: the| your| my)?(?: correct| right)?|\b(?:wrong|incorrect|tempting|naive|previous|first|initial)) $"
)
_WITHDRAWN = regex.compile(
    r"(?i)(?:^|[.!?。\n,] ?)[\s*(]*+(?:(?:but |oh,? )?wait|hmm+|actually|correction|oops|sorry|no(?=[,.!:])|I meant?)\b"
    r"|\b(?:made an? (?:mistake|error)|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right))|不对|更正"
)
_FURTHER_QUESTION = regex.compile(rf"(?<![\w'] ?){_LABELLED_QUESTION}|(?<=\d ){_LABELLED_QUESTION}")


class Declaration(NamedTuple):
    said: str
    start: int
    end: int
    # `mark` is a form that is kept for results, and `final` says that it is final.
    # A `label`, such as "Answer:", may also head the working.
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
            form = next((name for name in ("mark", "final", "label") if match[name]), "phrase")
            if not (is_list or regex.match(r"(?i)not\b|不", said)):
                yield Declaration(said, match.start(), start + len(said), form)


def own_part(answer: str, has_value: Callable[[Declaration], object]) -> str:
    """Without a further question, and its answer, that a model made up after it had declared its own."""
    latest = None
    for found in filter(has_value, _declarations(answer)):
        if latest:
            between = answer[latest.end : found.start]
            is_new = "?" in between or "？" in between or answer[latest.start] == answer[found.start] == "#"
            if _FURTHER_QUESTION.search(between) or (is_new and not _WITHDRAWN.search(between)):
                return answer[: latest.end]
        latest = found
    return answer[: latest.end] if latest and _FURTHER_QUESTION.search(answer, latest.end) else answer


def declared(answer: str, has_value: Callable[[Declaration], object]) -> str | None:
    """What it declares last and does not take back. A passing "the answer is" does not replace a mark."""
    text = own_part(answer, has_value)
    standing = None
    for found in filter(has_value, _declarations(text)):
        is_weaker = standing and standing.form in _STRONG and found.form not in _STRONG
        if not (standing and is_weaker) or _WITHDRAWN.search(text[standing.end : found.start]):
            standing = found
    if standing and (doubt := _WITHDRAWN.search(rest := text[standing.end :])):
        correction = standing._replace(said=rest[doubt.end() :], form="mark")
        return None if has_value(correction) else standing.said
    return standing.said if standing else None
