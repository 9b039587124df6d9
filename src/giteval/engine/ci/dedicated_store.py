"""Makes a dedicated store a team's store, so that a job can fetch it and a baseline lands with its pull request."""

import re
from pathlib import Path

from giteval.analysis.lineage import not_superseded
from giteval.engine.gate.accept_commands import baseline_path
from giteval.errors import GitevalError, refusal
from giteval.store import catalog
from giteval.store.git.remote import without_credentials
from giteval.store.git.repository import Repository
from giteval.store.store import Store
from giteval.store.team import baseline_file, syncing
from giteval.store.team.config import TEAM_FILE
from giteval.store.team.create import new_team
from giteval.suites.files.text import shown


def share_with_team(root: Path, url: str) -> list[str]:
    """Writes giteval.toml and the baseline files, and returns notices. No record changes."""
    branch = Repository(root).ask("branch", "--show-current")
    # Some workflows keep a branch pr/NUMBER for each pull request, whose baseline nobody has merged yet.
    if not branch or re.fullmatch(r"pr/\d+", branch):
        fix = "Switch it to its main branch, whose baseline the job must start from."
        raise refusal("refused", shown(root), f"the store is on {branch or 'no branch'}. {fix}")
    team = new_team(root, branch, without_credentials(url) if url.startswith("http") else url)
    store = syncing.set_up(team)
    if problem := syncing.sync(store, push=False).problem:
        raise refusal("not_synced", shown(root), problem.followed_by(f"No {TEAM_FILE} or workflow was written."))
    team.write()
    return _write_baseline_files(store)


def _write_baseline_files(store: Store) -> list[str]:
    """With a giteval.toml, a file beside each suite names its baseline. These name the records that were in force."""
    current = not_superseded(catalog.baselines(store))
    scopes = [baseline.scope for baseline in current.values()]
    notices = catalog.splits(store, current)
    for digest, baseline in current.items():
        if scopes.count(baseline.scope) > 1:
            continue
        try:
            evaluation = catalog.open_baseline(store, baseline)
            file = baseline_path(store, evaluation)
        except GitevalError as error:
            notices.append(f"{baseline.scope} has no baseline here now. {error}")
            continue
        baseline_file.write(file, baseline_file.render(digest, baseline, evaluation))
        notices.append(f"Wrote {shown(file)}, which names the baseline of {baseline.scope} from now on. Commit it too.")
    return notices
