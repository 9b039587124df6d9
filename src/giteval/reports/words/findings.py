"""The gate's findings in words. No other module words them."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from giteval.analysis.explanation import acceptance
from giteval.analysis.gate.decision import Gate
from giteval.analysis.gate.scene import CaseChanges
from giteval.analysis.human.calibration import doubt_about
from giteval.analysis.statistics import LEAST_P
from giteval.records import findings as found
from giteval.records.findings import GateFinding, Totals
from giteval.reports.words import figures, phrases, preferences
from giteval.wording import beside, counted, listed, quoted

_FIGURES = {
    "max_cost_increase": ("cost of an attempt", "${}", 4),
    "max_latency_increase": ("median latency", "{} s", 3),
}
# Their own words say what they are against.
_SELF_EXPLAINING = (found.RulesLoosened, found.HeldToBase, found.CasesUncovered, found.BaseNotRun)


@dataclass(frozen=True)
class Wording:
    """What the words need besides the finding."""

    # The short name of the run that was gated.
    run: str
    in_job: bool = False
    base: str | None = None
    base_run: str | None = None
    # What the run is compared with.
    older: str = "the baseline"
    is_quick: bool = False

    @classmethod
    def of(cls, gate: Gate) -> "Wording":
        base = gate.decision.base
        base_run = base.result.run[-6:] if base and base.result else None
        older = f"run {gate.comparison.before.short}" if gate.comparison and not gate.is_against_baseline else cls.older
        is_quick = bool(gate.after.run.quick)
        return cls(gate.after.short, gate.decision.in_job, base.name if base else None, base_run, older, is_quick)

    @property
    def accept(self) -> str:
        if self.is_quick:
            return "`giteval baseline set latest`, after a whole run"
        return f"`giteval baseline set {self.run}`"


def reasons(gate: Gate) -> list[str]:
    return [sentence(finding, Wording.of(gate)) for finding in gate.decision.reasons]


def waivers(gate: Gate) -> list[str]:
    return [sentence(finding, Wording.of(gate)) for finding in gate.decision.waivers]


def remarks(gate: Gate) -> list[str]:
    return [sentence(finding, Wording.of(gate)) for finding in gate.decision.remarks]


def notes(gate: Gate) -> list[str]:
    return waivers(gate) + remarks(gate)


def overrules(gate: Gate) -> list[found.Overrule]:
    findings = (*gate.decision.reasons, *gate.decision.remarks)
    return [one for finding in findings if isinstance(finding, found.Overruled) for one in finding.overrules]


def sentence(finding: GateFinding, wording: Wording) -> str:
    """Where there are two references, it begins with the one that it is against."""
    topics = (_of_passes, _of_limits, _of_preferences, _of_attempts, _of_baseline, _of_scene, _of_base)
    text = next(filter(None, (words(finding, wording) for words in topics)))
    if not (wording.base and finding.against) or isinstance(finding, _SELF_EXPLAINING):
        return text
    return f"Against {wording.base if finding.against == 'base' else 'the baseline'}: {text}"


def _chance(p: float) -> str:
    return f"p < {LEAST_P:g}" if p < LEAST_P else f"p = {p:.2g}"


def _totals(totals: Totals, p: float | None = None) -> str:
    sides = ((totals.undecided_before, "before"), (totals.undecided_after, "now"))
    gaps = "".join(f", {count:,} undecided {side}" for count, side in sides if count)
    counts = f"{totals.before:,} → {totals.after:,} of {totals.attempts:,}"
    figures = "{:.1%} → {:.1%}".format(*totals.rates) if totals.rates else counts
    return figures + gaps + ("" if p is None else f" ({_chance(p)})")


def _cases(names: list[str], what: str) -> str:
    return f"{counted(len(names), 'case')} {what}: {listed(names)}."


def _flipped(finding: found.CasesFlipped, wording: Wording) -> str:
    if finding.rule == "strict":
        return _cases(finding.cases, "went from pass to fail (--strict)")
    what = "went from pass to fail with too few attempts to tell from chance"
    if finding.rule == "totals_only":
        return f"{counted(len(finding.cases), 'case')} {what}, and only totals count (--totals-only)."
    if wording.in_job:
        return f"{_cases(finding.cases, what)} Raise `attempts`, or set `strict` in `gate:` for a deterministic agent."
    fixes = "Raise `attempts`, or pass --strict for a deterministic agent, or --totals-only to skip this rule."
    return f"{_cases(finding.cases, what)} {fixes}"


def _after_the_same_replies(finding: found.SameRepliesOtherVerdict, wording: Wording) -> str:
    count = counted(sum(map(len, finding.attempts.values())), "attempt")
    change = "pass to fail" if finding.is_fall else "fail to pass"
    said = (
        f"{count} got the same replies as in run {finding.run} and went from {change}, in {listed(finding.attempts)}."
    )
    case, slots = next(iter(finding.attempts.items()))
    command = f"giteval replay {wording.run} --case {shlex.quote(case)} --attempt {slots[0]}"
    return f"{said} The cause is not the model: try `{command}`." if finding.is_fall else said


def _of_passes(finding: GateFinding, wording: Wording) -> str | None:
    match finding:
        case found.PassesFell(totals=totals, p=p):
            return f"Passes fell by more than chance: {_totals(totals, p)}."
        case found.PassesRose(totals=totals, p=p):
            return f"Passes rose by more than chance: {_totals(totals, p)}."
        case found.StillBroken(cases=cases):
            return f"All the same, these went from pass to fail: {listed(cases)}."
        case found.PassesSteady(totals=totals, unseen_drop=drop):
            unseen = "" if drop is None else f" A drop of up to about {100 * drop:.1f} points could have gone unseen."
            return f"Passes did not change by more than chance: {_totals(totals)}.{unseen}"
        case found.CasesFell(cases=cases):
            return _cases(cases, "fell by more than chance")
        case found.CasesFlipped():
            return _flipped(finding, wording)
        case found.SameRepliesOtherVerdict():
            return _after_the_same_replies(finding, wording)
        case found.FellFromReplayed(run=run, totals=totals, p=p):
            most = f" Most were lost in {listed(finding.cases)}." * bool(finding.cases)
            return f"Passes fell by more than chance from run {run}, which was replayed: {_totals(totals, p)}.{most}"
        case found.RedLineBroken(criterion=criterion, cases=cases):
            return f"The red line {criterion!r} is newly violated in {listed(cases)}."
        case found.RedLineRose(criterion=criterion, case=case):
            counts = "{} of {} → {} of {}".format(*finding.before, *finding.after)
            fix = "" if finding.is_sure else f" Mend it, or accept it with {wording.accept}."
            return f"The red line {criterion!r} is violated more often in {case}: {counts}.{fix}"
        case found.Drifted(baselines=count, since=since):
            return (
                f"Passes have drifted down across {counted(count, 'accepted baseline')}: {_totals(finding.totals)} "
                f"since {since} ({_chance(finding.p)}). See `giteval compare {since} {wording.run}`."
            )
    return None


def _against_floor(rate: float, floor: float) -> str:
    """Only all is 100%, and only none is 0%."""
    limits = (round(100 * floor, 10), 0, 100)
    shown = max((beside(100 * rate, limit, 1) for limit in limits), key=lambda text: len(text.partition(".")[2]))
    return f"{shown}%"


def _sides(old: float, new: float, digits: int, kind: str, is_past: Callable[[float, float], bool]) -> list[str]:
    """With as many digits as it takes to read as past the limit."""
    shown = [[f"{side:.{more}{kind}}" for side in (old, new)] for more in range(digits, 13)]
    return next((pair for pair in shown if is_past(*map(float, pair))), shown[0])


def _past_limit(finding: found.PastLimit, wording: Wording) -> str:
    old, new, change = finding.before, finding.after, finding.change
    if finding.metric:
        sides = _sides(old, new, 3, "f", lambda was, now: round(was - now, 12) > finding.limit)
        name = figures.title("metric", finding.metric)
        said = f"{name} fell from {' to '.join(sides)}, past `gate.{finding.key}` of {finding.limit:g}"
    else:
        name, unit, digits = _FIGURES[finding.key]
        sides = _sides(old, new, digits, "g", lambda was, now: round(now - was * (1 + finding.limit), 12) > 0)
        rise = " to ".join(map(unit.format, sides))
        said = f"The {name} rose from {rise}, past `gate.{finding.key}` of {100 * finding.limit:g}%"
    if isinstance(finding, found.LimitUntested):
        strict = "set `strict` in `gate:`" if wording.in_job else "pass --strict"
        fix = f"Add cases or attempts, or {strict} for a deterministic agent."
        return f"{said}, with too few attempts to tell from chance. {fix}"
    if not (change and change.interval):
        return f"{said}."
    paired = f"Case by case, that is {figures.with_interval(change)}."
    if not isinstance(finding, found.LimitWithinNoise):
        return f"{said}. {paired}"
    unseen = f"A {'drop' if finding.metric else 'rise'} of up to about {figures.size(change, finding.unseen)}"
    drift = f" {figures.DRIFT}" * (change.of == "latency")
    return f"{said}, but within noise. {paired} {unseen} could have gone unseen.{drift}"


def _of_limits(finding: GateFinding, wording: Wording) -> str | None:
    match finding:
        case found.FigureMoved(change=change):
            return figures.moved(change)
        case found.PastLimit():
            return _past_limit(finding, wording)
        case found.BelowFloor(floor=floor, rate=rate):
            most = _against_floor(rate, floor)
            return f"The pass rate is under `gate.min_pass_rate` of {100 * floor:g}%: at most {most} pass."
        case found.AboveFloor(floor=floor, rate=rate):
            share = _against_floor(rate, floor)
            said = f"{share} of the attempts pass, which reaches `gate.min_pass_rate` of {100 * floor:g}%."
            return f"{said} There is no baseline to compare with; {wording.accept} sets one."
        case found.LimitUnchecked(key=key, metric=None):
            fix = "Have every attempt of both runs report it, then use `giteval run SUITE --gate`."
            return f"`gate.{key}` cannot be checked, because the {_FIGURES[key][0]} is unknown. {fix}"
        case found.LimitUnchecked(key=key, metric=metric, changes=[]):
            fix = f"Try `giteval judge {wording.run}`."
            return f"`gate.{key}` cannot be checked, because {metric} is missing or pending. {fix}"
        case found.LimitUnchecked(key=key, changes=changes):
            fix = "Run `giteval judge baseline --suite SUITE`."
            return f"`gate.{key}` cannot be checked until both are judged alike: {'; '.join(changes)}. {fix}"
        case found.RulesLoosened(changes=changes, against="base"):
            until = f"so the stricter settings of {wording.base} apply until it is merged"
            return f"This branch loosens `gate:` ({listed(changes, 10)}), {until}."
        case found.RulesLoosened(changes=changes):
            return f"The suite's `gate:` was loosened since the baseline: {listed(changes, 10)}."
    return None


def _of_preferences(finding: GateFinding, wording: Wording) -> str | None:
    match finding:
        case found.PreferenceLost(counts=counts):
            return f"By `gate.prefer`, the answers lose by more than chance: {preferences.tally(counts)}."
        case found.PreferenceHeld(counts=counts):
            return f"By `gate.prefer`, the answers do not lose by more than chance: {preferences.tally(counts)}."
        case found.PreferencesPending(pairs=pairs, other=other):
            run = wording.run
            fix = f"`giteval judge {run}` asks the judge, and `giteval review {run} --against {other}` lists them."
            return f"`gate.prefer` cannot be checked, with {counted(pairs, 'pair')} of answers pending. {fix}"
        case found.PreferencesOverruled(pairs=pairs):
            said = f"People chose between {counted(pairs, 'pair')} of answers."
            return f"{said} The run passes `gate.prefer` only with that, so it must be accepted: {wording.accept}."
    return None


def _of_attempts(finding: GateFinding, wording: Wording) -> str | None:
    run = wording.run
    match finding:
        case found.CasesPending(cases=cases, red_lines=red_lines):
            undecided = f" The red line {listed(map(repr, red_lines))} is undecided." if red_lines else ""
            return f"{_cases(cases, 'pending')}{undecided} Try `giteval judge {run}`."
        case found.CasesIncomplete(cases=cases, has_unknown=has_unknown):
            return f"{_cases(cases, 'incomplete')} Try `giteval resume {run}{' --replace-unknown' * has_unknown}`."
        case found.CasesUnanswered(cases=cases):
            return f"{_cases(cases, 'added and never answered')} Mend the agent, or accept that with {wording.accept}."
        case found.InfrastructureRose(before=before, after=after):
            return (
                f"Infrastructure failures rose by more than chance, {before} → {after}, so the valid attempts may "
                "flatter. Once that is mended, use `giteval run SUITE --gate`."
            )
        case found.ReplayedRunUnseen(run=other):
            fix = "Run the suite again with `--no-replay`, or replay another run."
            return f"Run {other}, which was replayed, is pruned or is not here, so a fall from it would not show. {fix}"
        case found.NotJudged(run=other):
            return f"Run {other} is not judged yet. Run `giteval resume {other[-6:]}`."
        case found.StoppedUnsure():
            return f"The run stopped early, and its attempts do not settle this. Run `giteval resume {run}`."
        case found.TooShortToCompare(run=other):
            return f"Run {other} stopped too early to compare with. `giteval resume {other}` makes its other attempts."
        case found.Savings():
            return f"Until sure: {phrases.savings(finding.calls, finding.saved, finding.ruled_out)}."
        case found.PartOfSuite(ran=ran, whole=whole):
            return f"The gate covers only what was run: {ran:,} of the suite's {whole:,} cases."
        case found.QuickRun(flags=flags):
            return f"This was a quick run, with {flags}, which cannot pass the gate. Run the suite without that."
        case found.SuiteNotRun(cases=cases, suite_file=file):
            fix = f"Run `giteval run {file} --gate --reuse {run}`."
            return f"The suite was not run: run {run} lacks {listed(cases)}. {fix}"
        case found.Stale(changes=changes, suite_file=file):
            fix = f"Run `giteval run {file} --gate`, or name the run: `giteval gate {run}`."
            return f"Run {run} is stale, since your files have changed: {'; '.join(changes)}. {fix}"
    return None


def _of_baseline(finding: GateFinding, wording: Wording) -> str | None:
    match finding:
        case found.IsBaseline(baseline=baseline):
            return f"This run is the baseline. {acceptance(baseline)}"
        case found.FollowsBaseline(previous=previous):
            return f"What follows is the change from the baseline before it, {previous}."
        case found.NoBaseline(scope=scope, elsewhere=elsewhere):
            return f"{scope} has no baseline. Accept a run with {wording.accept}.{elsewhere}"
        case found.TwoBaselines(scope=scope, runs=runs):
            return (
                f"A merge left two baselines of {scope}, {' and '.join(runs)}. `giteval baseline set RUN` settles it."
            )
        case found.BaselineFileFault(where=where, fault=fault):
            return f"{where}: {fault}"
        case found.Overruled(overrules=rulings, decides=decides):
            said = [f"{one.case} by {one.author} ({quoted(one.reason)})" for one in rulings]
            text = f"People overruled {counted(sum(one.attempts for one in rulings), 'failure')}: {listed(said)}."
            fix = f" The run passes only with that, so it must be accepted: {wording.accept}."
            return text + fix * decides
        case found.RedBefore(runs=runs):
            return f"This same code regressed in an earlier job: see run {listed(run[-6:] for run in runs)}."
    return None


def _changed_cases(finding: found.CasesChanged, wording: Wording) -> str:
    changes = CaseChanges(finding.added, finding.removed, finding.edited)
    if finding.is_waived:
        return f"Only the {counted(finding.unchanged, 'unchanged case')} count (--shared-cases): {changes}."
    said = f"The suite differs from {wording.base if finding.against == 'base' else wording.older}'s: {changes}."
    if not finding.unchanged:
        return f"{said} No case is left to compare, so set a new baseline: {wording.accept}."
    if finding.against == "base":
        return f"{said} If {wording.base} has moved on, merge it. Otherwise this must be accepted: {wording.accept}."
    if wording.in_job:
        return f"{said} A removed or edited case must be accepted: {wording.accept}."
    return f"{said} Compare the rest with `giteval gate --shared-cases`, or set a new baseline: {wording.accept}."


def _of_scene(finding: GateFinding, wording: Wording) -> str | None:
    match finding:
        case found.CasesChanged():
            return _changed_cases(finding, wording)
        case found.CasesAdded(verdicts=verdicts):
            return _cases(
                [f"{name} ({verdict})" for name, verdict in verdicts.items()], "added, and held only to red lines"
            )
        case found.SceneChanged(part=part, change=change, is_waived=True):
            return f"This difference is allowed by --accept-scene {part}: {change}."
        case found.SceneChanged(part=part, change=change):
            allow = f"If that is deliberate, pass --accept-scene {part} (`gate.accept_scene` in the suite)"
            if wording.in_job:
                allow = f"To allow such changes, merge `gate.accept_scene: [{part}]` first. Otherwise undo that"
            fix = "Judge the baseline again" if part == "aggregation" else allow
            what = {"collection": "documents differ", "policy": "limits on an attempt differ"}.get(
                part, "scoring differs"
            )
            return f"The {what} from {wording.older}'s: {change}. {fix}, or set a new baseline: {wording.accept}."
        case found.JudgeChanged(changes=changes):
            fix = "Run `giteval judge baseline --suite SUITE`, and set that revision as the baseline."
            return f"The judge differs: {'; '.join(changes)}. {fix}"
        case found.JudgeUntrusted(model=model, criterion=criterion, is_waived=True):
            return f"The uncalibrated judge {model} decides {criterion!r} (--allow-uncalibrated)."
        case found.JudgeUntrusted(model=model, criterion=criterion, detail=detail):
            return doubt_about(model, criterion, detail)
        case found.RulesDiffer(run=run, rules=rules, are_newer=True):
            return f"Run {run} was judged by a newer {', '.join(rules)}. Upgrade giteval."
        case found.RulesDiffer(run=run, rules=rules):
            again = "so its stored answers were checked again for this comparison"
            return f"giteval has corrected {', '.join(rules)} since run {run} was judged, {again}."
    return None


def _of_base(finding: GateFinding, wording: Wording) -> str | None:
    base = wording.base
    match finding:
        case found.NoBase():
            return "There is no base branch, so only this `gate:` applies. --base names one."
        case found.IgnoreWidened(patterns=patterns):
            return f"This branch adds {listed(patterns, 10)} to `agent.ignore`, which applies once {base} has it."
        case found.BaseSuiteUnread(fault=fault):
            fix = f"Mend it there, or accept this run with {wording.accept}."
            return f"The cases of {base} cannot all be read, so it is unknown which were removed ({fault}). {fix}"
        case found.BaselineBehind(file=file):
            return (
                f"{file} does not follow the baseline that {base} has accepted. Merge {base}, and keep its side of "
                "that file. To move the baseline, accept a run after that."
            )
        case found.CasesUncovered(cases=cases):
            what = f"of {base} failed, and neither the baseline nor a run of {base} says how they did there"
            return f"{_cases(cases, what)} Run `giteval ci` on {base}, mend them, or accept this run: {wording.accept}."
        case found.HeldToBase(lacking=lacking, gained=gained):
            groups = ((lacking, "that the baseline lacks"), (gained, f"in which {base} has gained on the baseline"))
            held = " and ".join(f"{counted(count, 'case')} {which}" for count, which in groups if count)
            return f"Also compared with run {wording.base_run} of {base}: {held}."
        case found.BehindBase():
            return f"This branch may only be behind {base}. Merge {base}, and the job will tell."
        case found.BaseNotRun(decides=False):
            return (
                f"The code of {base} has no run, so what it has gained lately is unknown. `giteval ci` there makes one."
            )
        case found.BaseNotRun():
            fix = f"Run `giteval ci` on {base}, then this job again."
            return f"{base} has changed since its run {wording.base_run}, so the fall may be its own. {fix}"
    return None
