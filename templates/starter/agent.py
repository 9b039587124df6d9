"""The agent under test. Replace the body of `answer` with a call to your own."""

FACTS = {
    "return": "You can return an item within 30 days.",
    "shipping": "Standard shipping costs 6 euros.",
}


def answer(question: str) -> str:
    """Returns text, or a mapping with `answer` and any of `contexts`, `citations`, `usage` and `cost`."""
    return next((fact for word, fact in FACTS.items() if word in question.lower()), "I do not know.")
