"""Tells a model's refusal from a reply that is merely empty."""

from giteval.records.base import Json

# litellm reports each as the first. Other clients keep the provider's own word.
_FILTERED = {
    "content_filter",
    "content_filtered",
    "refusal",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
    "guardrail_intervened",
    "sensitive",
    "model_armor",
    "image_safety",
}


def refusal_cause(finish_reason: Json, refusal: Json = None) -> str | None:
    """`refusal` where the model declined in words, or the finish reason where a filter stopped it."""
    if str(finish_reason).lower() in _FILTERED:
        return str(finish_reason)
    return "refusal" if refusal else None
