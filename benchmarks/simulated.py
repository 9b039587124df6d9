"""Results made in memory, which go through the same `aggregate`, `RunComparison` and `decide` as real ones."""

from functools import cache, lru_cache
from types import SimpleNamespace

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.base_gate import Base, BaseState
from giteval.analysis.gate.comparison import RunComparison
from giteval.analysis.gate.decision import GateInputs, decide
from giteval.analysis.statistics import spend
from giteval.analysis.verdicts import aggregate
from giteval.records.definitions import Case, Criterion, CustomMetric, Definitions, Scorecard, Suite
from giteval.records.judgments import Decision, Revision, Spend
from giteval.records.runs import Attempt, Run, Usage
from giteval.records.settings import JobGateSettings, Policy

# True pass rates, with the share of cases that have each.
MIXED = {1: 0.45, 0.97: 0.25, 0.9: 0.15, 0.6: 0.10, 0.1: 0.05}
HASH = "0" * 64
CRITERION = Criterion(id="ok", check="equals")


def drawn_from(population, cases):
    return lambda chance: chance.choices(list(population), list(population.values()), k=cases)


def unchanged(rates):
    return rates


def five_points_worse(rates):
    scale = 1 - 0.05 * len(rates) / sum(rates)
    return [rate * scale for rate in rates]


def one_breaks(rates):
    best = rates.index(max(rates))
    return [0 if index == best else rate for index, rate in enumerate(rates)]


def courses(rates, n, chance):
    """For each case, a + for each attempt that passes and a - for each that fails."""
    return ["".join("+" if chance.random() < rate else "-" for _ in range(n)) for rate in rates]


@cache
def _case(index, n):
    return Case(id=str(index), input="", attempts=n, passes=n - n // 10, criteria=[HASH])


@cache
def _records(cases, n, *metrics):
    card = Scorecard(metrics=list(metrics), custom=dict.fromkeys(metrics, CustomMetric()))
    suite = Suite(name="simulated", cases=[HASH] * cases, scorecard=card)
    definitions = Definitions(HASH, suite, {str(i): _case(i, n) for i in range(cases)}, {HASH: CRITERION}, None)
    return SimpleNamespace(definitions=lambda _: definitions)


@cache
def _attempts(count):
    return {f"{slot:064x}": Attempt.model_construct(slot=slot, outcome="answered") for slot in range(1, count + 1)}


@lru_cache(100_000)
def _result(n, marks):
    attempts = _attempts(len(marks))
    verdicts = ({"ok": Decision("pass" if mark == "+" else "fail")} for mark in marks)
    decisions = dict(zip(attempts, verdicts, strict=True))
    return aggregate(_case(0, n), [CRITERION], attempts, decisions, is_short=True)


@lru_cache(100_000)
def _named_result(index, n, marks):
    return _result(n, marks).model_copy(update={"id": str(index)})


def evaluation(marks_by_case, n, looks=None):
    cases = [_named_result(index, n, marks) for index, marks in enumerate(marks_by_case)]
    return _evaluation(cases, _records(len(cases), n), Spend(calls=sum(map(len, marks_by_case))), looks)


def _evaluation(cases, records, spent, looks):
    run = Run.model_construct(id="20000101T000000Z-000000", suite=HASH, collection=None, policy=Policy(), looks=looks)
    revision = Revision.model_construct(suite=HASH, cases=cases, aggregation=1, spend=spent)
    return Evaluation(records, HASH, run, HASH, revision)


def measured(attempts_by_case, n, looks=None):
    """An attempt is a mapping that may have `passed`, `cost`, `tokens`, `latency`, and a `score` of a metric."""
    cases, every = [], []
    for index, made in enumerate(attempts_by_case):
        attempts, decisions = {}, {}
        for slot, fields in enumerate(made, 1):
            usage = Usage.model_construct(total_tokens=fields["tokens"]) if "tokens" in fields else None
            known = {"slot": slot, "usage": usage, "cost": fields.get("cost"), "latency": fields.get("latency")}
            attempts[name := f"{slot:064x}"] = _attempts(1)[f"{1:064x}"].model_copy(update=known)
            decisions[name] = {"ok": Decision("pass" if fields.get("passed", True) else "fail")}
        scores = {"score": [Decision("scored", fields.get("score")) for fields in made]}
        cases.append(aggregate(_case(index, n), [CRITERION], attempts, decisions, is_short=True, metrics=scores))
        every += attempts.values()
    return _evaluation(cases, _records(len(cases), n, "score"), spend(every), looks)


def gate(before, after, rules):
    return decide(GateInputs(after, RunComparison(before, after), rules))


def job_gate(baseline, main, after):
    """As `giteval ci` decides it, with a run of the base branch."""
    base = Base(BaseState("main", "0" * 40, HASH, main.definitions, main))
    return decide(GateInputs(after, RunComparison(baseline, after), JobGateSettings(), base=base))
