"""Which of the suite's models an attempt used, so that one which was asked for and never used can be refused."""

from giteval.execution.session import Session, recording_of, roles_read
from giteval.runtime.llm.prices import bare_name, model_entry


def roles_used(session: Session, *, is_watched: bool) -> list[str] | None:
    """`is_watched` says whether we see which roles the agent reads. None where nothing shows what it used."""
    recording = recording_of(session)
    models = recording.config.models
    asked = set(map(bare_name, recording.models_asked))
    read = roles_read(session) if is_watched else set(models)
    sent = {role for role, model in models.items() if bare_name(model) in asked}
    if not asked or recording.has_gaps:
        return sorted(read | sent) if is_watched else None
    # A role that was read and not heard may be an embedding's or a local model's, unless the requests speak against it.
    is_replaced = bool(asked - set(map(bare_name, models.values())))
    modes = {role: model_entry(models[role]).get("mode") for role in read - sent}
    unheard = {role for role, mode in modes.items() if mode not in ("chat", "responses") and (mode or not is_replaced)}
    return sorted(sent | unheard)
