"""A floor lets a run with failing cases exit 0, but not one that regressed."""

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.decision import Gate
from giteval.engine.gate.inputs import gate_against_baseline
from giteval.reports.words.findings import reasons
from giteval.store import catalog
from giteval.store.store import Store


def regression_above_floor(store: Store, evaluation: Evaluation) -> tuple[Gate | None, list[str]]:
    """The gate, if it fails a run that only its floor would pass. Also gives notices."""
    if evaluation.exit_code or not evaluation.summary["fail"] or evaluation.run.matrix:
        return None, []
    gate = gate_against_baseline(store, evaluation, evaluation.definitions.suite.gate)
    if gate.exit_code == 3 and catalog.baselines(store, evaluation.run.scope):
        return None, [f"The run reaches its floor, but the gate cannot tell if it regressed: {reasons(gate)[0]}"]
    return gate if gate.exit_code == 1 else None, []
