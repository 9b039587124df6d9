"""Commands that make the store and look after it."""

import sys
from pathlib import Path

import click

from giteval.cli.options import command
from giteval.cli.output import Output

_CI_SYSTEMS = ("github", "gitlab")


@command("giteval init --in-repo")
@click.option("--in-repo", is_flag=True, help="Keep results beside the code, not in a repository of their own.")
@click.option("--branch", metavar="NAME", help="For a team: keep results on this branch, and write giteval.toml.")
@click.option("--remote", metavar="URL", help="The same, in another repository.")
@click.option("--workflow", type=click.Choice(_CI_SYSTEMS), help="Write the job that gates pull requests.")
@click.option(
    "--starter/--no-starter", default=None, help="Write a commented suite and an agent. By default, in an empty folder."
)
@click.option("--replay", is_flag=True, help="Add `replay: true` to the suites here.")
def init(
    output: Output,
    in_repo: bool,
    starter: bool | None,
    branch: str | None,
    remote: str | None,
    workflow: str | None,
    replay: bool,
) -> None:
    """Make the store, eval-data/, and a suite to start from."""
    from giteval.cli import presenting
    from giteval.suites.files.text import shown
    from giteval.workflows import ci_setup
    from giteval.workflows.upkeep import init

    notices = []
    if workflow and not in_repo and branch is None and remote is None:
        notices += ci_setup.make_store_reachable(output.store)
    made = init(output.store, in_repo=in_repo, starter=starter, branch=branch, remote=remote)
    kind = "a folder of this repository" if made.in_repo else "a git repository of its own"
    if made.team:
        kind = f"the branch {made.team.branch} of {made.team.remote or 'this repository'}"
    lines = [f"{'Made the store' if made.created else 'The store is already at'} {shown(made.store)}, {kind}."]
    data = {"store": str(made.store), "created": made.created, "in_repo": made.in_repo, "starter": made.starter}
    if made.team:
        data |= {"branch": made.team.branch, "remote": made.team.remote}
        lines.append(f"Commit {shown(made.team.file)}, which says so. `giteval sync` shares the records.")
    if made.team and not workflow and (likely := ci_setup.system_to_offer(made.team)):
        workflow = _ask_for_workflow(output, likely)
        if not workflow:
            lines.append(f"`giteval init --workflow {likely}` writes the job that gates pull requests.")
    notices += made.notices
    if workflow:
        job = ci_setup.write_workflow(workflow, made.store, made.team)
        data["workflow"] = job.path
        lines += [f"Wrote {job.path}, which gates pull requests. Commit it too."] if job.written else []
        notices += job.notices
    if made.starter:
        lines.append(f"Wrote {' and '.join(made.starter)} for you to edit.")
    if replay:
        data["replay"] = changed = ci_setup.turn_on_replay()
        lines += [f"Added `replay: true` to {name}. Jobs replay once the base branch has it." for name in changed]
        lines += [] if changed else ["No suite here lacks a `replay` key, so none was changed."]
    elif (made.team or workflow) and ci_setup.suites_without_replay():
        lines.append("With `giteval init --replay`, a job pays only for the attempts whose requests have changed.")
    if Path("suite.yaml").exists():
        lines.append("Next: giteval run suite.yaml")
    else:
        lines.append("Next: `giteval init --starter` writes a commented suite and an agent to edit.")
    presenting.message(output, data, lines, notices)


def _ask_for_workflow(output: Output, likely: str) -> str | None:
    if output.as_json or not (sys.stdin.isatty() and sys.stderr.isatty()):
        return None
    choices = click.Choice([*_CI_SYSTEMS, "no"])
    answer = str(click.prompt("Write a CI job that gates pull requests?", likely, type=choices, err=True))
    return None if answer == "no" else answer


@command("giteval demo")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def demo(output: Output, folder: Path | None) -> None:
    """Watch a bundled agent regress and get caught. No key, no network."""
    from giteval.cli.demo import narrate

    narrate(output, folder)


@command("giteval verify --since origin/main")
@click.option(
    "--since", metavar="REF", help="Read the history after this commit only. Fails on a rival baseline there."
)
@click.option("--only-new", is_flag=True, help="With --since: read only the runs that changed since then.")
@click.option("--repair", is_flag=True, help="First restore edited and deleted records, and commit them.")
def verify(output: Output, since: str | None, only_new: bool, repair: bool) -> None:
    """Check that no record was edited, deleted or left dangling."""
    from giteval.cli import presenting
    from giteval.reports.exports import as_json
    from giteval.wording import counted
    from giteval.workflows.upkeep import verify

    if only_new and not since:
        raise click.UsageError("--only-new needs --since REF.")
    result = verify(output.store, since, only_new=only_new, repair=repair)
    found = counted(len(result.problems), "problem") if result.problems else "no damage"
    if not (result.problems or result.history_checked):
        found += " in the files, but the history is unchecked"
    lines = [
        *(f"{p.where} {p.message}" for p in result.problems),
        f"Checked {counted(result.records, 'record')}: {found}.",
    ]
    data = vars(result) | {"ok": not result.problems, "problems": as_json.problems(result.problems)}
    presenting.message(output, data, lines, result.notices, 1 if result.problems else 0)


@command("giteval commit")
def commit(output: Output) -> None:
    """Commit records that were written but not yet committed."""
    from giteval.cli import presenting
    from giteval.workflows.upkeep import commit

    made = commit(output.store)
    lines = presenting.committed(made) or ["Every record is already committed."]
    presenting.message(output, {"commit": made.id, "files": made.files}, lines, [])


@command("giteval sync")
@click.option("--all", "every_run", is_flag=True, help="Get every run, for a backup or for work offline.")
@click.option("--no-push", is_flag=True, help="Only fetch and merge.")
@click.option("--repair", is_flag=True, help="Restore records that a commit on the remote edited or deleted.")
def sync(output: Output, no_push: bool, repair: bool, every_run: bool) -> None:
    """Get the team's log and baselines, and push your records and tags."""
    from giteval.cli import presenting
    from giteval.wording import counted
    from giteval.workflows.sync import sync

    result = sync(output.store, push=not no_push, repair=repair, every_run=every_run)
    done = f"The store is up to date. Merged {counted(result.received, 'commit')}, and pushed {result.sent:,}."
    done += f" Fetched {counted(result.fetched, 'run')}." if result.fetched else ""
    problem = str(result.problem) if result.problem else None
    data = vars(result) | {"problem": problem, "is_refused": result.is_refused, "ok": not problem}
    presenting.message(output, data, [problem or done], result.notices, 3 if problem else 0)


@command("giteval schema > suite.schema.json")
def schema(output: Output) -> None:
    """Print the JSON Schema of a suite file, for editors."""
    import json

    from giteval.suites.schema import json_schema

    output.finish(json_schema, lambda: json.dumps(json_schema(), indent=2))


@command("giteval archive --keep 10")
@click.option("--keep", type=click.IntRange(0), default=10, show_default=True, help="Newest runs that stay on disk.")
@click.option("--restore", is_flag=True, help="Bring every run back.")
def archive(output: Output, keep: int, restore: bool) -> None:
    """Take old runs off the disk. Commands still read them from git."""
    from giteval.cli import presenting
    from giteval.workflows.upkeep import archive

    kept, total = archive(output.store, keep=keep, restore=restore)
    lines = [f"{kept:,} of {total:,} runs are in the working tree, baselines included. git holds them all."]
    presenting.message(output, {"kept": kept, "runs": total}, lines, [])
