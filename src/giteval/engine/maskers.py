"""The masker that goes with a stored run."""

from giteval.analysis.evaluation import Evaluation
from giteval.records.definitions import Definitions
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.masking.suite_masker import suite_masker


def masker_for(evaluation: Evaluation, rules: Definitions | None = None) -> Masker:
    """`rules` are given where they are not the run's own."""
    definitions = rules or evaluation.definitions
    judges = definitions.judge.models() if definitions.judge else []
    users = [case.simulated_user.model for case in definitions.cases.values() if case.simulated_user]
    models = [*judges, *users, definitions.suite.scorecard.embedding]
    return suite_masker(definitions.suite.redact, evaluation.agent, models)
