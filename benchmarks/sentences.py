"""Puts a short answer into a sentence made of its question, as a chat model would. The grammar is rough."""

import re

from giteval.analysis.text import content_words

INVERTED = re.compile(
    r"(?i)(?:(?P<link>in|on|at|to|by|from|for|of|during) )?"
    r"(?P<word>whom?|what|which|when|where|why|how(?: many| much| long)?)"
    r"(?:'s| (?:\S+ ){0,4}?(?P<verb>is|are|was|were|did|do|does|has|have|can|will)) (?P<rest>.+)"
)
PARTICIPLE = re.compile(r"(?i)(.+?) ((?:\w+ed|made|found|held|written|built|born|known|shot|set|taken)\b(?: \w+){0,3})")
LINKS = {"when": "in", "where": "in", "why": "because of", "how": "by", "how long": "for"}


def in_sentence(question, answer):
    """An answer that already restates its question, or is long, stays as it is."""
    length = len(answer.split())
    if length > 14 or (length >= 6 and len(content_words(question) & content_words(answer)) >= 2):
        return answer
    text = _stated(question.strip().rstrip("?"), answer.strip().rstrip("."))
    return f"{text[0].upper()}{text[1:]}."


def _stated(question, answer):
    if not (parts := INVERTED.fullmatch(question)):
        if subject := re.fullmatch(r"(?i)(?:who|what|which) (.+)", question):
            return f"{answer} is the {subject[1]}" if question.lower().startswith("which") else f"{answer} {subject[1]}"
        text, count = re.subn(r"(?i)\b(?:whom?|what|which|where|when)\b", lambda _: answer, question, count=1)
        return text if count else f"{question} is {answer}"
    verb, rest = parts["verb"] or "is", parts["rest"]
    link = (parts["link"] or LINKS.get(parts["word"].lower(), "")).lower()
    said = (
        answer if not link or re.match(r"(?i)(?:in|on|at|by|for|from|during|because) ", answer) else f"{link} {answer}"
    )
    if verb in ("did", "do", "does", "can", "will"):
        return f"{rest} {said}"
    if verb in ("has", "have") or re.match(r"\w+ed ", rest):
        return f"{answer} {verb} {rest}"
    passive = PARTICIPLE.fullmatch(rest) if link else None
    return f"{passive[1]} {verb} {passive[2]} {said}" if passive else f"{rest} {verb} {said}"
