"""`giteval init --workflow`: writes the job that gates pull requests and the default branch."""

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from giteval.engine.ci.base_branch import find_base
from giteval.engine.ci.dedicated_store import share_with_team
from giteval.engine.outcome import StorePath
from giteval.errors import GitevalError, refusal
from giteval.runtime.assets import TEMPLATES
from giteval.store.git.remote import origin_url
from giteval.store.git.repository import Repository
from giteval.store.location import find_team, is_store, store_folder
from giteval.store.team.config import DEFAULT_NAME, TEAM_FILE, Team
from giteval.suites.files.text import shown

_GITHUB = ".github/workflows/giteval.yml"
_GITLAB = ".gitlab-ci.yml"
_GITLAB_INCLUDED = ".gitlab/giteval.yml"
# Each CI system expands its own syntax before the shell sees a quote, so only these go into a workflow.
_PLAIN_PATH = re.compile(r"[\w.][\w./ -]*")
# GitHub reads a branch's name as a pattern.
_PLAIN_BRANCH = re.compile(r"\w[\w./-]*")
# GitLab's own tags, such as `!reference`, keep a project's file from being read as plain YAML.
_GITLAB_WORKFLOW = re.compile(r"""(?m)^["']?workflow["']? *:.*\n?(?:(?:[ #].*)?\n)*""")
_REPLAY_KEY = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?replay *:")
_AGENT_KEY = re.compile(rb"(?m)^(\xef\xbb\xbf|)agent *:")
# A line of a template that only one kind of store needs, as in `# [in-repo] ref: ...`.
_OPTIONAL_LINE = re.compile(r"(?m)^( *)# \[([\w-]+)\] (.*\n)")


@dataclass(frozen=True)
class CiWorkflow:
    path: str
    written: bool
    notices: list[str]


def make_store_reachable(store_path: StorePath) -> list[str]:
    """A job has only the code's checkout, so a store that is not in it gets a giteval.toml. Returns notices."""
    root = store_folder(store_path)
    if find_team(store_path) or (is_store(root) and Repository(root).prefix):
        return []
    if not (is_store(root) and (url := origin_url(Repository(root)))):
        fix = f"Add `--branch {DEFAULT_NAME}` for a branch of this repository, or `--remote URL` for another one."
        fix += f" Or give the store a remote: `git -C {shown(root)} remote add origin URL`." if is_store(root) else ""
        raise refusal("refused", "--workflow", f"its job needs a store that it can fetch. {fix}")
    if older := _existing_job(_code_in(Path.cwd())):
        fix = "It keeps working as it is. To replace it, move it away and run this again."
        raise refusal("refused", shown(older), f"this job runs giteval already, and gets the store by itself. {fix}")
    return share_with_team(root, url)


def system_to_offer(team: Team) -> str | None:
    """None where there is a job already, or no repository to hold one."""
    code = Repository(team.root)
    if not code.exists or _existing_job(code):
        return None
    is_gitlab = (code.top / _GITLAB).exists() or "gitlab" in (origin_url(code) or "")
    return "gitlab" if is_gitlab else "github"


def _code_in(folder: Path) -> Repository:
    code = Repository(folder)
    if not code.exists:
        raise refusal("refused", "--workflow", "the code is in no git repository. Run `git init`, and try again.")
    return code


def _existing_job(code: Repository) -> Path | None:
    files = [*code.top.glob(".github/workflows/*"), code.top / _GITLAB, code.top / _GITLAB_INCLUDED]
    return next(filter(_runs_giteval, files), None)


def _runs_giteval(file: Path) -> bool:
    return file.is_file() and b"giteval ci" in file.read_bytes()


def write_workflow(system: str, store_root: Path, team: Team | None) -> CiWorkflow:
    """The job is for the suites under the folder of giteval.toml, or else this one. No file is ever overwritten."""
    project = team.root if team else Path.cwd().resolve()
    repository = _code_in(project)
    top = repository.top
    if not (team or Repository(store_root).top == top):
        fix = "Leave out --in-repo, or name a folder of this repository with --store."
        raise refusal("refused", shown(store_root), f"this store is not committed beside the code. {fix}")
    file = top / (_GITHUB if system == "github" else _GITLAB)
    is_included = system == "gitlab" and os.path.lexists(file) and not _runs_giteval(file)
    if is_included:
        file = top / _GITLAB_INCLUDED
    path = Path(os.path.relpath(file)).as_posix()
    if os.path.lexists(file):
        return CiWorkflow(path, False, _about_existing(file, path))

    folder = project.relative_to(top).as_posix()
    suites = _suites(repository)
    store = DEFAULT_NAME if team else Path(os.path.relpath(store_root)).as_posix()
    if odd := [name for name in (folder, store, *suites) if not _PLAIN_PATH.fullmatch(name)]:
        fix = "Rename it with letters, digits, spaces, dots, dashes and underscores only."
        raise refusal("refused", odd[0], f"a workflow cannot safely hold this name. {fix}")
    text = _template(system, "in-repo" if not team else "remote" if team.remote else "branch")
    notices: list[str] = []
    if system == "github":
        text, notices = _on_default_branch(text, repository, path)
    elif is_included:
        text, notices = _for_including(text, top / _GITLAB)
    text = text.replace(': "."', f": {json.dumps(folder, ensure_ascii=False)}")
    arguments = [*(suites or ["suite.yaml"]), *([] if store == DEFAULT_NAME else ["--store", store])]
    text = text.replace("giteval ci suite.yaml", f"giteval ci {shlex.join(arguments)}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as opened:
            opened.write(text.encode())
    except OSError as error:
        raise refusal("refused", path, f"cannot write it: {error.strerror}.") from None

    if not suites:
        notices.append(f"No suite is here yet, so {path} names suite.yaml.")
    if not _lists_giteval(project / "requirements.txt"):
        notices.append("The job installs requirements.txt. List giteval there, with what your agent needs.")
    if system == "gitlab":
        notices.append("In the project's CI/CD settings, allow the job token to push, and add your models' keys.")
        weekly = "Under Build > Pipeline schedules, add a weekly one for the default branch."
        notices.append(f"{weekly} Each schedule there calls the agent anew, and starts your other jobs too.")
    else:
        notices.append(f"Add your models' keys to the repository's secrets, and name them in {path}.")
    if team and team.remote:
        notices.append(
            "The job's own token cannot push to another repository. Add a secret STORE_TOKEN that may read the code "
            f"and push to the store, and see that {TEAM_FILE} has the store's HTTPS address."
        )
    return CiWorkflow(path, True, notices)


def _template(system: str, kind_of_store: str) -> str:
    text = (TEMPLATES / "ci" / f"{system}.yml").read_text(encoding="utf-8")
    return _OPTIONAL_LINE.sub(lambda line: line[1] + line[3] if line[2] == kind_of_store else "", text)


def _about_existing(file: Path, path: str) -> list[str]:
    notices = [f"{path} already exists, and was left as it is."]
    if _runs_giteval(file) and b"--rerun" not in file.read_bytes():
        fix = "To get one, move the file away, run this again, and carry your edits over."
        notices.append(f"It has no weekly job with `--rerun`. {fix}")
    return notices


def _on_default_branch(text: str, repository: Repository, path: str) -> tuple[str, list[str]]:
    base = None
    with suppress(GitevalError):
        base = find_base(repository, None)
    branch = base.name if base else repository.ask("branch", "--show-current") or "main"
    if not _PLAIN_BRANCH.fullmatch(branch):
        fix = "Rename it with letters, digits, dots, dashes, slashes and underscores only."
        raise refusal("refused", f"the branch {branch}", f"a workflow cannot safely hold this name. {fix}")
    guessed = f"No remote names a default branch, so {path} runs on a push to {branch}. Change that if it is another."
    return text.replace('["main"]', json.dumps([branch], ensure_ascii=False)), [] if base else [guessed]


def _for_including(text: str, own_file: Path) -> tuple[str, list[str]]:
    """`workflow:` governs every job of a project, so it is left for the project to add."""
    (ours,) = _GITLAB_WORKFLOW.findall(text)
    condition = ours.partition("- if: ")[2].partition("\n")[0]
    rule = f"{{if: '{condition}', when: never}}"
    theirs = own_file.read_text(encoding="utf-8-sig", errors="replace") if own_file.is_file() else ""
    if any(re.search(r"(?m)^[^#\n]*\brules\b", block) for block in _GITLAB_WORKFLOW.findall(f"{theirs}\n")):
        needed = "merge request pipelines, and pushes and schedules on the default branch"
        advice = f"Its `workflow:` rules must allow {needed}. If they allow other branches too, put `- {rule}` first."
    else:
        advice = f"Under a top-level `workflow:` there, add `rules: [{rule}, {{when: always}}]`."
    why = "Without that, a push to a merge request starts two pipelines, and only one decides."
    others = "A job with its own `rules:` or `only:` then runs for a merge request only if they allow it."
    include = f"Add `- local: {_GITLAB_INCLUDED}` under `include:` in {_GITLAB}."
    return text.replace(ours, ""), [include, f"{advice} {why} {others}"]


def _suites(repository: Repository) -> list[str]:
    """The YAML files that git does not ignore, and that have a suite's keys at the top level."""
    keys = [word for key in ("suite", "agent") for word in ("-e", f"^(\ufeff)?{key} *:")]
    found = repository.ask(
        "grep", "-zlE", "--untracked", "--no-full-name", "--all-match", *keys, "--", "*.yaml", "*.yml"
    )
    return sorted(filter(None, (found or "").split("\0")))


def suites_without_replay() -> list[Path]:
    code = Repository(Path.cwd())
    files = map(Path, _suites(code) if code.exists else ["suite.yaml"])
    return [file for file in files if file.is_file() and not _REPLAY_KEY.search(file.read_bytes())]


def turn_on_replay() -> list[str]:
    """Returns the files that it changed. The rest of each stays as it is written."""
    changed = []
    for file in suites_without_replay():
        data = file.read_bytes()
        line = b"replay: true\r\n" if b"\r\n" in data else b"replay: true\n"
        if agent := _AGENT_KEY.search(data):
            file.write_bytes(data[: agent.end(1)] + line + data[agent.end(1) :])
            changed.append(shown(file))
    return changed


def _lists_giteval(requirements: Path) -> bool:
    return requirements.is_file() and b"giteval" in requirements.read_bytes()
