"""The numbers in a text, however they are written."""

import unicodedata
from decimal import Decimal
from typing import NamedTuple

import regex

from giteval.analysis.answers.declarations import Declaration, declared, last_boxed
from giteval.analysis.answers.folding import as_read, without_markdown

# In threes, or in lakhs and crores. The bounds keep a long list of numbers from being read again at each one.
_GROUPED = (
    r"[1-9]\d{0,2}(?:(?:,\d{3}){1,20}+|(?: \d{3}(?!\d)){1,20}+|(?:'\d{3}){1,20}+)(?!,?\d)"
    r"|[1-9]\d?(?:,\d\d(?=,)){1,8}+,\d{3}(?!\d)"
)
_GROUPED_NUMBER = regex.compile(rf"(?<!\d[.,]?)(?:{_GROUPED})")
_DECIMAL_COMMA = r"[1-9]\d{0,2}(?:(?:[. ]\d{3}){1,20}+,\d++|(?:\.\d{3}){2,20}+(?!\.?\d))|(?<!\d,)\d++,\d++(?![.,]\d)"
# After a word or a number, it is a hyphen or a subtraction.
MINUS = r"(?<![\p{Cased}\d)%°-])-"
_SCALES = {"thousand": 3, "k": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "bn": 9, "trillion": 12}
_SCALES |= {"千": 3, "万": 4, "萬": 4, "百万": 6, "千万": 7, "亿": 8, "億": 8, "万亿": 12}
_NUMBER = regex.compile(
    rf"""
    # A date, a time, a version, an exponent or the end of a name such as CO2 is not an amount.
    (?: (?<!\d) (?: \d{{4}}-\d\d-\d\d | \d++/\d++/\d++ | \d\d?(?::\d\d)++ | (?!{_DECIMAL_COMMA})\d++(?:\.\d++){{2,}}+ )
      | \^\{{?-?\d++
      | (?<=\p{{Cased}}|\p{{Lu}}{{2}}-)(?<!\b(?:USD|EUR|GBP|JPY|CNY|INR|CHF|RMB|Rs|R)-?|\d[x]) \d++(?:\.\d++)*+
    ) (*SKIP)(*FAIL)
    | (?P<minus>{MINUS}|\b(?i:minus|negative)[ ]|负)? (?:[A-Z]{{0,2}}\p{{Sc}}[ ]?(?P<minus>-)?)?
      (?: (?:(?P<whole>\d++)[ ])? (?P<over>\d++)/(?P<under>0*+[1-9]\d*+)(?![.,]\d)
        | (?P<point>(?:{_GROUPED.replace(" ", "[ ]")})(?:\.\d++)?)
        | (?P<comma>{_DECIMAL_COMMA})
        | (?P<point>\d++(?:\.\d++)?|(?<![\w.)])\.\d++) )
      (?: (?:[eE]|[ ]?[x×*·][ ]?10\^\{{?) (?P<power>[-+]?\d{{1,3}})(?!\d)\}}? )?
      (?: [ ]?(?P<scale>(?i:thousand|lakh|million|crore|billion|bn|trillion))s?\b
        | (?P<scale>k\b|[百千]万|万亿|[万萬亿億]|千(?![克米瓦卡焦])) )?
    """,
    regex.VERBOSE,
)
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,.])\}", r"\1"),
        (r"\\[,; ]", " "),
        (r"\\!", ""),
        (r"\\(?:times|cdot)", "×"),
        (r"(?<=\d)(?=\\[dt]?frac|[¼-¾⅐-⅞])", " "),
        (r"\\[dt]?frac\{(-?\d++)\}\{(\d++)\}", r"\1/\2"),
        (r"(?<=10)(?=[⁻⁰¹²³⁴-⁹])", "^"),
    )
]
_SMALL_DIGITS = regex.compile(r"[¼-¾⅐-⅞]|(?<=\^)[⁻⁰¹²³⁴-⁹]++")
_FOOTNOTE = regex.compile(r"\[\^?\d{1,3}(?:, ?\d{1,3})*+\](?:\([^()\s]*+\))?|【[^【】]*+】|https?://\S++")

# What comes after it is worked out from what came before.
_WORKED_OUT = regex.compile(
    r"(?ri)[=≈]|\b(?:is|are|makes?|gives?|equals?|leaves?|so|totall?(?:ing|s)?(?: of)?)\b|等于"
    # After a sum, "or" gives its result.
    r"|\bi\.e\.|(?<=\d\D{1,12}\d[\d.]*), or\b(?<!\d, [\d.]+, or)"
)
_ALTERNATIVE = regex.compile(r"(?i)\bor\b|或")
_SHORT_RESULT = regex.compile(r"\W*+(?:\p{L}++\W++){0,2}+[^\p{L}]++(?:\p{L}++[^\p{L}\d]*+){0,2}+")
_UNIT = regex.compile(r"\d ?(%|\p{L}+)")
_DENIED = regex.compile(r"(?i)(?:\bnot|n't) \p{Sc}?\d++(?:[.,]\d++)*+")
_GOES_ON = regex.compile(r"(?i)[.!?:,] .*\d|\bor\b|^ ?[-+×*/x] ")
_BOLD = regex.compile(r"\*\*([^*\n]{1,40}+)\*\*")


class Amount(NamedTuple):
    written: str
    value: Decimal


def ungrouped(text: str) -> str:
    """With 12,500 as 12500."""
    return _GROUPED_NUMBER.sub(lambda number: "".join(filter(str.isdigit, number[0])), text)


def _amount(match: regex.Match[str]) -> Amount:
    if match["over"]:
        digits = str(Decimal(match["whole"] or 0) + Decimal(match["over"]) / Decimal(match["under"]))
    elif match["comma"]:
        digits = regex.sub("[. ]", "", match["comma"]).replace(",", ".")
    else:
        digits = regex.sub("[,' ]", "", match["point"])
    power = int(match["power"] or 0) + _SCALES.get((match["scale"] or "").lower(), 0)
    value = Decimal(digits).scaleb(power) if power else Decimal(digits)
    return Amount(match[0], value.copy_negate() if match["minus"] else value)


def amounts(text: str) -> list[Amount]:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _SMALL_DIGITS.sub(lambda small: unicodedata.normalize("NFKC", small[0]), text)
    return [_amount(match) for match in _NUMBER.finditer(without_markdown(as_read(text)))]


def _said(text: str) -> list[Amount]:
    return amounts(_FOOTNOTE.sub(" ", _DENIED.sub(" ", text)))


def _result_in(declaration: str) -> list[Amount]:
    """Its first number, unless it does a sum. It has several where it offers a choice."""
    working = _WORKED_OUT.search(declaration)
    first, *others = _ALTERNATIVE.split(declaration[working.end() :] if working else declaration)
    if not (found := _said(first)):
        return _result_in(declaration[: working.start()]) if working else []
    # "36 km, or 15 leagues" says one thing twice.
    units = [_UNIT.findall(part)[:1] for part in (first, *others)]
    rivals = (
        other
        for other, unit in zip(others, units[1:], strict=True)
        if unit == units[0] or (not (unit and units[0]) and ["%"] not in units)
    )
    offered = (amount for other in rivals for amount in _said(other)[:1])
    return list({amount.value: amount for amount in (found[0], *offered)}.values())


def _has_result(declaration: Declaration) -> bool:
    is_working = declaration.form == "label" and not _SHORT_RESULT.fullmatch(declaration.said)
    return not is_working and bool(_result_in(declaration.said))


def _stressed(answer: str) -> list[Amount]:
    """The one number in bold in its last line with a number, if nothing is worked out from it."""
    if "**" not in answer:
        return []
    line = next((line for line in reversed(answer.splitlines()) if _said(line)), "")
    bold = [span for span in _BOLD.finditer(line) if _SHORT_RESULT.fullmatch(span[1]) and _said(span[1])]
    if len(bold) != 1 or not regex.match(r"\W*+\d", bold[0][1]):
        return []
    rest = line[bold[0].end() :]
    return [] if _WORKED_OUT.search(rest) or _GOES_ON.search(rest) else _said(bold[0][1])[:1]


def final_amounts(answer: str) -> list[Amount]:
    """What it declares or stresses, or else its last number. A footnote's counts only where there is no other."""
    if found := declared(answer, _has_result):
        return _said(found.said)[-1:] if found.form == "correction" else _result_in(found.said)
    if (box := last_boxed(answer)) and not amounts(box):
        return []
    return _stressed(answer) or (_said(answer) or amounts(answer if answer.lstrip().startswith("[") else ""))[-1:]
