"""Readies the local judge that a suite names, before any agent is called."""

from dataclasses import replace

from giteval.errors import GitevalError
from giteval.records.definitions import LocalJudge
from giteval.records.metrics import LOCAL_METRIC
from giteval.suites.loader import LoadedSuite


def pin_local_judge(suite: LoadedSuite, known: LocalJudge | None = None) -> None:
    """Adds it to the suite's definitions, at one revision. `known` is a run's, which saves asking the hub."""
    if (spec := suite.local_judge) is None:
        return
    from giteval.judging.local.loading import folder_judge, hub_judge, is_measured

    place = suite.where("judge")
    card = suite.definitions.suite.scorecard
    # The stand-in keeps a model that cannot be found from reading as a suite with no judge.
    judge = hub_judge(None, None, place)
    try:
        if spec.folder and suite.local_folder:
            judge = folder_judge(suite.local_folder, spec.folder, place)
        else:
            judge = hub_judge(spec.model, spec.revision, place, known)
    except GitevalError as error:
        suite.problems += error.problems
    suite.definitions = suite.definitions.with_rules(scorecard=card.model_copy(update={"local_judge": judge}))
    if LOCAL_METRIC not in card.metrics:
        suite.notices.append(f"The local judge has nothing to decide. Add the criterion `{{metric: {LOCAL_METRIC}}}`.")
    elif not is_measured(judge):
        suite.notices.append(
            f"The local judge is unmeasured with {judge.model or spec.folder} at {judge.revision[:12]}: it was "
            "fitted and measured with its default model from the hub. `giteval calibrate` measures this one."
        )


def load_local_judge(suite: LoadedSuite) -> None:
    """A model that cannot be loaded joins the suite's problems."""
    card = suite.definitions.suite.scorecard
    if card.local_judge and LOCAL_METRIC in card.metrics:
        from giteval.judging.local.loading import load_model

        try:
            load_model(card.local_judge, suite.local_folder)
        except GitevalError as error:
            suite.problems += [replace(problem, where=suite.where("judge")) for problem in error.problems]
