"""A reasoning model's thinking, where a server leaves it in the text of the answer."""

import re
from typing import NamedTuple

from giteval.analysis.answers.json_values import parsed

# DeepSeek's and Qwen's, Seed's, Mistral's, Kimi's, gpt-oss's, Gemma's, OpenThinker's, and those of `ollama run`.
_OPENING = (
    r"<(?:seed:)?think(?:ing)?(?: [^<>\n]{0,200})?>|\[THINK\]|◁think▷|<\|channel\|>analysis<\|message\|>"
    r"|<\|channel>thought|<\|begin_of_thought\|>|\AThinking\.\.\.\n(?=[\s\S]*\.\.\.done thinking\.)"
)
_CLOSING = (
    r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<channel\|>|<\|end_of_thought\|>|\.\.\.done thinking\."
    r"|<\|end\|>(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
_MARK = re.compile(rf"(?i)(?P<opening>{_OPENING})|{_CLOSING}")
_CODE_OR_MARK = re.compile(rf"(?is)(?P<code>```.*?```|`[^`\n]*+`)|(?P<opening>{_OPENING})|{_CLOSING}")
# These are common in users' own XML, so they count only at the start.
_LEADING = re.compile(r"(?is)\s*+<(reasoning|thoughts?|scratchpad)>(.*?)(?:</\1>|\Z)")


class Reasoned(NamedTuple):
    answer: str
    # None where there is no block.
    thinking: str | None


def _is_spoken_of(text: str, mark: re.Match[str]) -> bool:
    """Whether it stands in a sentence as a word, or in quotes."""
    before, after = text[max(0, mark.start() - 1) : mark.start()], text[mark.end() : mark.end() + 1]
    is_word = (
        before == " "
        and after in " .,;:"
        and not re.search(r"[.!?\n] +$", text[max(0, mark.start() - 9) : mark.start()])
    )
    return is_word or (before != "" and before in "\"'“(" and after != "" and after in "\"'”)")


def _closing(text: str, start: int) -> re.Match[str] | None:
    return next((mark for mark in _MARK.finditer(text, start) if not mark["opening"]), None)


def without_thinking(text: str) -> Reasoned:
    """Tags in code, in a JSON answer or in a sentence about them are part of the answer."""
    leading = _LEADING.match(text)
    if not (leading or _MARK.search(text)) or parsed(text):
        return Reasoned(text, None)
    said: list[str] = []
    thoughts = [leading[2]] if leading else []
    start = position = leading.end() if leading else 0
    while mark := _CODE_OR_MARK.search(text, position):
        position = mark.end()
        is_first = mark["opening"] and not text[start : mark.start()].strip()
        if mark["code"] or (not is_first and _is_spoken_of(text, mark)):
            continue
        if mark["opening"]:
            # A block that never ends was cut off.
            closing = _closing(text, position)
            said.append(text[start : mark.start()])
            thoughts.append(text[position : closing.start() if closing else None])
            start = position = closing.end() if closing else len(text)
        elif not thoughts:
            # Some chat templates open the block themselves, so only its end reaches the answer.
            thoughts.append(text[: mark.start()])
            start = position
    if not thoughts:
        return Reasoned(text, None)
    *earlier, last = [*said, text[start:]]
    answer = "\n".join(filter(None, [*map(str.strip, earlier), last.lstrip()]))
    return Reasoned(answer, "\n\n".join(filter(None, map(str.strip, thoughts))))
