"""Freezes what a case says to the agent: one input, written turns, or a simulated user."""

from collections.abc import Iterator
from dataclasses import dataclass

from giteval.errors import invalid_plan
from giteval.records.base import Input, Json
from giteval.records.definitions import JudgeModel, SimulatedUser, Turn
from giteval.records.encoding.attachments import words_of
from giteval.runtime.assets import TEMPLATES
from giteval.runtime.messages.chat import as_messages
from giteval.suites.cases.attachments import AttachmentReader
from giteval.suites.files.places import Fields, where
from giteval.suites.files.text import read_text
from giteval.suites.schema import CaseSpec, SimulatedUserSpec, TurnSpec

_USER_PROMPT = TEMPLATES / "user/v1.md"


@dataclass(frozen=True)
class Script:
    input: Input
    turns: list[Turn] | None = None
    simulated_user: SimulatedUser | None = None
    # As in a `Case`.
    attachments: dict[str, str] | None = None


def freeze_script(
    spec: CaseSpec, defaults: SimulatedUserSpec | None, row: Fields, label: str, reader: AttachmentReader
) -> Script:
    if spec.turns and spec.input is not None:
        fix = "Make the input the first turn, as `{user: ...}`, or remove `turns`."
        raise invalid_plan(where(row, "turns"), f"{label}a case cannot have both `input` and `turns`. {fix}")
    said = [{"role": "user", "content": turn.user} for turn in spec.turns or () if turn.user is not None]
    place = where(row, "turns" if spec.turns else "input")
    given, attachments = reader.read(said or spec.input, place, label)
    contents = (message["content"] for message in (given if said else ()))
    turns = [_turn(turn, contents, index, row, label) for index, turn in enumerate(spec.turns or ())]
    user = _merged(defaults, spec.simulated_user)
    if user is None or (turns and not user.goal and not spec.simulated_user):
        if not turns and spec.input is None:
            raise invalid_plan(where(row), f"{label}`input` is missing. Add it, or `turns` for a conversation.")
        return Script(given, turns or None, None, attachments or None)
    place = where(row, "simulated_user")
    if not isinstance(spec.input, str | None):
        raise invalid_plan(where(row, "input"), f"{label}with a simulated user, `input` must be text.")
    if user.goal and spec.input is not None:
        turns, given = [Turn(user=given)], as_messages(given)
    if not (goal := user.goal or (None if said else given)):
        raise invalid_plan(place, f"{label}the simulated user has no `goal`. Say what they want.")
    if user.model is None:
        fix = "Name one here, or in the suite's `simulated_user`."
        raise invalid_plan(place, f"{label}the simulated user has no `model`. {fix}")
    model = JudgeModel(name=user.model, params=user.params, api_base=user.api_base, api_key_env=user.api_key_env)
    simulated = SimulatedUser(model=model, goal=str(goal), max_turns=user.max_turns, prompt=read_text(_USER_PROMPT))
    return Script(given or str(goal), turns or None, simulated, attachments or None)


def _turn(spec: TurnSpec, contents: Iterator[Json], index: int, row: Fields, label: str) -> Turn:
    """`contents` gives what the user says next, with labels for its attachments."""
    place = where(row, "turns", index)
    if spec.user is not None and spec.resume is None:
        content = next(contents)
        if isinstance(content, list) and not all(map(words_of, content)):
            fix = "Give it inline, or as `{file: photo.png}`."
            raise invalid_plan(place, f"{label}a part of turn {index + 1} is neither text nor an attachment. {fix}")
        return Turn(user=words_of(content))
    if spec.user is not None or "resume" not in spec.model_fields_set:
        raise invalid_plan(place, f"{label}turn {index + 1} needs exactly one of `user` and `resume`.")
    if index == 0:
        raise invalid_plan(place, f"{label}the first turn has nothing to `resume`. Start with `user`.")
    return Turn(resume=spec.resume)


def _merged(defaults: SimulatedUserSpec | None, own: SimulatedUserSpec | None) -> SimulatedUserSpec | None:
    if defaults is None or own is None:
        return own or defaults
    changes = own.model_dump(exclude_unset=True)
    # The key and server of one provider never travel to another.
    if own.model and defaults.model and own.model.partition("/")[0] != defaults.model.partition("/")[0]:
        changes = {"api_base": None, "api_key_env": None} | changes
    return defaults.model_copy(update=changes)
