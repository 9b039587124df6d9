"""What providers say of a wrong key, an unknown model or an empty account. Their status codes do not agree."""

import re

_KEY = r"(?:x-)?api[ _-]?(?:key|token)"
_WRONG_KEY = (
    rf"(?:invalid|incorrect|expired|missing)[ _]{_KEY}",
    rf"{_KEY}[ _](?:is |has |was )?(?:not valid|invalid|expired|not found|revoked|reported as leaked)",
    r"invalidapikey|expiredtoken|unrecognizedclientexception",
    r"security token included in the request is (?:invalid|expired)",
    r"user location is not supported",
)
_NAME = r"""(?:\\?[`'"][^\s`'"]{1,200}[`'"]|[\w.:/@-]{0,100}[\d/-][\w.:/@-]{0,100})"""
_UNKNOWN_MODEL = (
    r"model_?not_?found|model_decommissioned|model_not_(?:supported|available)|deploymentnotfound",
    r"\b(?:invalid|unknown)_model\b|(?:invalid|unknown|unsupported) model(?: name| id|:)",
    rf"\bmodel:? (?:{_NAME} )?(?:does not exist|not exist|(?:is |was )?not found|has been (?:decommissioned|retired))",
    r"model identifier is invalid|not a valid model|unexpected model name format|is not found for api version",
    r"with on-demand throughput is|model version has reached the end of its life",
    r"supported api model names are|llm provider not provided|模型不存在",
)
_EMPTY_ACCOUNT = (
    r"insufficient_quota|arrearage|insufficient balance|credit balance is too low",
    r"reached your specified (?:\w+ )?api usage limits|billing_hard_limit_reached|billing_not_active",
)
_ANYWHERE = re.compile("|".join(_WRONG_KEY + _UNKNOWN_MODEL + _EMPTY_ACCOUNT))
# Too loose for any server that an agent may call, and clear from a model's.
_FROM_MODEL = re.compile(
    r"(?:invalid|unknown|no such) model\b(?! (?:output|response|input|param|argument))"
    r"|missing credentials|api_key client option must be set|could not resolve authentication method"
)
# DashScope reports its limit of tokens a minute with OpenAI's code for an empty account.
_PASSING_LIMIT = re.compile(r"#token-limit|#rate-limit|(?<!free )allocated quota exceeded")
_TOO_LONG = re.compile(r"contextwindowexceeded|context_length_exceeded")


def names_setup_fault(said: str, *, from_model: bool = False, sent: str = "") -> bool:
    """Words that the request itself held, in `sent`, are only an echo."""
    said = said.lower()
    if _PASSING_LIMIT.search(said) or _TOO_LONG.search(said):
        return False
    sent = sent.lower()
    patterns = (_ANYWHERE, _FROM_MODEL) if from_model else (_ANYWHERE,)
    return any(found[0] not in sent for pattern in patterns for found in pattern.finditer(said))
