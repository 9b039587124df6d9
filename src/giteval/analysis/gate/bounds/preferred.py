"""`gate.prefer`: the run's answers must not lose to the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass

from giteval.analysis.choosing.preferences import Preferences
from giteval.analysis.gate.bounds.limits import level_of_each
from giteval.analysis.gate.gathering import GatheredFindings, against, untrusted_judges
from giteval.analysis.human.calibration import CalibrationStatus
from giteval.records import findings as found
from giteval.records.settings import GateSettings, JobGateSettings


@dataclass(frozen=True)
class JudgedPreferences:
    table: Preferences
    judges: Sequence[CalibrationStatus]


def hold_to_preference(judged: JudgedPreferences, settings: GateSettings) -> GatheredFindings:
    table, level = judged.table, level_of_each(settings)
    held = untrusted_judges(judged.judges, settings)
    counts, unreviewed = table.counts, table.without_people
    if table.has("loss", level) and not held.doubts:
        held.regressions += against("baseline", [found.PreferenceLost(counts=counts)])
    elif counts.pending:
        held.doubts.append(found.PreferencesPending(pairs=counts.pending, other=table.before.short))
    elif isinstance(settings, JobGateSettings) and (unreviewed.has("loss", level) or unreviewed.counts.pending):
        # The author of a change can overrule the judge too.
        held.doubts.append(found.PreferencesOverruled(pairs=sum(pair.is_overruled for pair in table.pairs)))
    elif not held.doubts:
        held.remarks += against("baseline", [found.PreferenceHeld(counts=counts)])
    return held
