"""Freezes what a case says to the agent: one input, written turns, or a simulated user."""

from dataclasses import dataclass

from giteval.errors import invalid_plan
from giteval.records.base import Input
from giteval.records.definitions import JudgeModel, SimulatedUser, Turn
from giteval.runtime.assets import TEMPLATES
from giteval.suites.files.places import Fields, where
from giteval.suites.files.text import read_text
from giteval.suites.schema import CaseSpec, SimulatedUserSpec, TurnSpec

_USER_PROMPT = TEMPLATES / "user/v1.md"


@dataclass(frozen=True)
class Script:
    input: Input
    turns: list[Turn] | None = None
    simulated_user: SimulatedUser | None = None


def freeze_script(spec: CaseSpec, defaults: SimulatedUserSpec | None, row: Fields, label: str) -> Script:
    if spec.turns and spec.input is not None:
        fix = "Make the input the first turn, as `{user: ...}`, or remove `turns`."
        raise invalid_plan(where(row, "turns"), f"{label}a case cannot have both `input` and `turns`. {fix}")
    turns = [_turn(turn, index, row, label) for index, turn in enumerate(spec.turns or ())]
    user = _merged(defaults, spec.simulated_user)
    if user is None or (turns and not user.goal and not spec.simulated_user):
        if not turns and spec.input is None:
            raise invalid_plan(where(row), f"{label}`input` is missing. Add it, or `turns` for a conversation.")
        return Script(_messages(turns) if spec.input is None else spec.input, turns or None)
    place = where(row, "simulated_user")
    if not isinstance(spec.input, str | None):
        raise invalid_plan(where(row, "input"), f"{label}with a simulated user, `input` must be text.")
    if user.goal and spec.input is not None:
        turns = [Turn(user=spec.input)]
    if not (goal := user.goal or spec.input):
        raise invalid_plan(place, f"{label}the simulated user has no `goal`. Say what they want.")
    if user.model is None:
        fix = "Name one here, or in the suite's `simulated_user`."
        raise invalid_plan(place, f"{label}the simulated user has no `model`. {fix}")
    model = JudgeModel(name=user.model, params=user.params, api_base=user.api_base, api_key_env=user.api_key_env)
    simulated = SimulatedUser(model=model, goal=str(goal), max_turns=user.max_turns, prompt=read_text(_USER_PROMPT))
    return Script(_messages(turns) or str(goal), turns or None, simulated)


def _messages(turns: list[Turn]) -> Input:
    return [{"role": "user", "content": turn.user} for turn in turns if turn.user is not None]


def _turn(spec: TurnSpec, index: int, row: Fields, label: str) -> Turn:
    place = where(row, "turns", index)
    if spec.user is not None and spec.resume is None:
        return Turn(user=str(spec.user))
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
