"""Keeps users' text as text in each format. HTML has jinja2's autoescape."""

import re

# Controls can drive a terminal or break XML, and direction marks can make a line read as another.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_PLAIN_CODE = re.compile(r"(?<![^ (])\\`((?:\\_|[\w .:/=-])+)\\`(?![^ .,:;)])")
_FORMULA_START = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def markdown(text: object) -> str:
    """Safe in a table cell. The word joiner keeps a pull request from mentioning anyone or linking anything."""
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(str(text)))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return escaped.replace("@", "@&#8288;").replace("://", ":&#8288;//").replace("www.", "www&#8288;.")


def markdown_message(text: str) -> str:
    """giteval's own messages put commands and names in backticks. Those that are plain words become code."""
    return _PLAIN_CODE.sub(lambda found: "`{}`".format(found[1].replace("\\_", "_")), markdown(text))


def spreadsheet(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) else text


def from_spreadsheet(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_START.match(text) else text
