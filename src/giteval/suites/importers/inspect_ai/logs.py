"""An Inspect log: each sample is a case, and each of its epochs a recorded attempt."""

from dataclasses import dataclass
from typing import Any

from giteval.errors import invalid_plan
from giteval.records.base import Json
from giteval.records.encoding.codec import as_text, leaves
from giteval.runtime.json_paths import items_of, value_at
from giteval.runtime.messages.chat import read_messages, text_of
from giteval.suites.files.places import as_json
from giteval.suites.importers import trajectories
from giteval.suites.importers.base import Imported, UntranslatableError, place_of
from giteval.suites.importers.choices import with_options
from giteval.suites.importers.inspect_ai.scorers import scorer_criterion
from giteval.suites.importers.shapes import list_in, mapping_in, text_in, typed
from giteval.suites.importers.source_tools import INSPECT
from giteval.wording import counted

_ATTACHMENT = "attachment://"
_REMOVED = "<base64-data-removed>"


def recognises(document: Any) -> bool:
    """A whole log, or only its samples."""
    if isinstance(value_at(document, ["eval"]), dict) and document.keys() & {"samples", "status", "plan"}:
        return True
    rows = items_of(document.get("samples") if isinstance(document, dict) else document)
    return bool(rows) and all(map(_is_sample, rows))


def _is_sample(row: Any) -> bool:
    if not (isinstance(row, dict) and {"id", "epoch", "input"} <= row.keys()):
        return False
    return isinstance(row.get("output"), dict) or isinstance(row.get("messages"), list) or bool(row.get("error"))


def read(document: Any, file: str) -> Imported:
    log = document if isinstance(document, dict) else {"samples": document}
    if not (samples := list_in(log.get("samples"), "samples")):
        raise invalid_plan(file, "this log holds no samples. Run the task again without `--no-log-samples`.")
    imported = Imported(INSPECT.name, description=as_text(value_at(log, ["eval", "task"]) or ""))
    if log.get("status") not in (None, "success"):
        imported.note(f"The log's status is {as_text(log['status'])[:40]!r}, so it may lack samples or epochs.")
    if value_at(log, ["eval", "config", "epochs_reducer"]) not in (None, ["mean"]):
        imported.leave_out(file, "the log's `epochs_reducer`; `passes` says how many attempts must pass")
    scorers = [mapping_in(s, "scorers") for s in list_in(typed(value_at(log, ["eval", "scorers"])), "scorers")]
    epochs: dict[str, list[dict[str, Any]]] = {}
    for sample in (mapping_in(item, "samples") for item in samples):
        epochs.setdefault(as_text(sample.get("id")), []).append(sample)
    for name, attempts in epochs.items():
        reader = _SampleReader(imported, place_of(attempts[0], f"{file}, sample {name[:80]}"))
        try:
            reader.add(name, [_resolved(attempt) for attempt in sorted(attempts, key=_epoch)], scorers)
        except UntranslatableError as error:
            imported.leave_out(reader.place, f"this sample: {error}")
    if failed := sum("error" in answer for answer in imported.answers):
        fix = "Remove the line of any that was only an outage."
        imported.note(f"An epoch that ended in an error is a failed attempt: {counted(failed, 'line')}. {fix}")
    return imported


def _epoch(sample: dict[str, Any]) -> float:
    try:
        return float(str(sample.get("epoch")))
    except ValueError:
        raise UntranslatableError("its `epoch` is not a number") from None


def _resolved(sample: dict[str, Any]) -> dict[str, Json]:
    """A log keeps images and long texts once, under `attachments`."""
    attachments = mapping_in(sample.get("attachments"), "attachments")

    def whole(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: whole(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(whole, value))
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            if (held := attachments.get(value.removeprefix(_ATTACHMENT))) is None:
                raise UntranslatableError("it names an attachment that is not in this file")
            return str(held)
        return value

    read = ("input", "target", "choices", "metadata", "messages", "output", "error", "sandbox", "files", "setup")
    return {key: whole(as_json(sample.get(key), exact=True)) for key in read}


def _input(written: Json) -> Json:
    if not isinstance(written, list):
        return text_in(written, "input")
    if not (messages := trajectories.messages_in(written)):
        raise UntranslatableError("its input is a list, but not of messages with a `role`")
    if _REMOVED in leaves(written):
        raise UntranslatableError("the log was written without its images")
    return list(map(trajectories.input_message, messages))


def _reply(sample: dict[str, Json]) -> dict[str, Json]:
    """Only what the model and its tools added, since a solver may reword the input and speak as the user."""
    given = [message for message in items_of(sample["input"]) if isinstance(message, dict)]
    added = [
        message
        for message in list_in(sample["messages"], "messages")
        if value_at(message, ["role"]) not in ("system", "user")
        and value_at(message, ["source"]) != "input"
        and message not in given
    ]
    reply: dict[str, Json]
    try:
        reply = trajectories.recorded_reply(read_messages(added)) if added else {"answer": None}
    except ValueError as error:
        raise UntranslatableError(f"its `messages` cannot be read: {error}") from None
    output = mapping_in(sample["output"], "output")
    if output.get("completion") or output.get("choices"):
        reply["answer"] = text_of(output.get("completion") or value_at(output, ["choices", "0", "message", "content"]))
    if failure := sample["error"]:
        return reply | {"answer": reply["answer"] or "", "error": as_text(value_at(failure, ["message"]) or failure)}
    # Inspect scores a sample that reached a limit before any reply as an empty answer.
    return reply | {"answer": ""} if reply["answer"] is None and output else reply


@dataclass
class _SampleReader:
    imported: Imported
    place: str

    def add(self, name: str, attempts: list[dict[str, Json]], scorers: list[dict[str, Json]]) -> None:
        """Samples of several tasks may share an id, and shuffled choices differ from epoch to epoch."""
        ids: dict[str, str] = {}
        for sample, asked, reply in [(sample, _input(sample["input"]), _reply(sample)) for sample in attempts]:
            if (key := as_text([asked, sample["target"], sample["choices"]])) not in ids:
                ids[key] = self.imported.add(name, self._case(sample, asked, scorers))
            self.imported.add_attempt(ids[key], reply)

    def _case(self, sample: dict[str, Json], asked: Json, scorers: list[dict[str, Json]]) -> dict[str, Json]:
        targets = [as_text(target) for target in items_of(sample["target"]) if target != ""]
        choices = list(map(as_text, list_in(sample["choices"], "choices")))
        criteria = self._criteria(scorers, targets, choices)
        if targets and not criteria:
            criteria = self._criteria([{"name": "choice" if choices else "includes"}], targets, choices)
            said = "Where the log has no scorer that is translated, the target is held to `contains` or `choice`."
            self.imported.note(f"{said} Check that.")
        scene = {key: sample[key] for key in ("sandbox", "files", "setup")}
        self.imported.leave_out_keys(scene, (), self.place, "the sample's")
        return {
            "input": with_options(asked, choices, several=any("all" in c for c in criteria)) if choices else asked,
            "expected": targets or None,
            "metadata": mapping_in(sample["metadata"], "metadata"),
            "criteria": criteria,
        }

    def _criteria(
        self, scorers: list[dict[str, Json]], targets: list[str], choices: list[str]
    ) -> list[dict[str, Json]]:
        criteria = []
        for scorer in scorers:
            name = str(scorer.get("name")).removeprefix("inspect_ai/")[:80]
            try:
                options = dict(mapping_in(scorer.get("options"), "options"))
                criteria.append(scorer_criterion(name, options, targets, choices, self.imported))
            except UntranslatableError as error:
                self.imported.leave_out(self.place, f"the scorer `{name}`: {error}")
            else:
                self.imported.leave_out_keys(options, (), self.place, f"of the scorer `{name}`, its")
        return criteria
