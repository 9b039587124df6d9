"""Retrieval over Chinese text by pairs of characters, in plain Python. It records its own steps."""

import re


def pairs(text):
    return {text[start : start + 2] for start in range(len(text) - 1)}


def answer(question, session):
    def overlap(text):
        return len(pairs(question) & pairs(text))

    with session.step("retrieval", "检索", input=question) as step:
        step.output = found = sorted(session.blocks, key=lambda block: -overlap(block.text))[:2]
    with session.step("model", "抽取", input=[question, found[0].text]) as step:
        step.output = max(re.findall(r"[^。\n]+。", found[0].text), key=overlap)
    return {"answer": step.output, "citations": [found[0].reference]}
