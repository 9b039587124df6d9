"""The masker that goes with a stored run."""

from giteval.analysis.evaluation import Evaluation
from giteval.records.definitions import Definitions
from giteval.runtime.masking.secret_names import agent_variables
from giteval.runtime.masking.secrets import Masker


def masker_for(evaluation: Evaluation, rules: Definitions | None = None) -> Masker:
    """`rules` are given where they are not the run's own."""
    definitions = rules or evaluation.definitions
    models = [*(definitions.judge.models() if definitions.judge else []), definitions.suite.scorecard.embedding]
    keys = [model.api_key_env for model in models if model and model.api_key_env]
    return Masker(definitions.suite.redact, keys + agent_variables(evaluation.agent.settings))
