"""Notes what users' checks and metrics read, and says later which of that has changed."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from giteval.analysis.evaluation import Evaluation
from giteval.analysis.gate.rule_files import reads_of
from giteval.engine.code.code_paths import text_of
from giteval.engine.code.touched_files import TouchedFiles
from giteval.judging.functions import UserFunction
from giteval.records.definitions import Definitions
from giteval.records.encoding.codec import digest
from giteval.records.judgments import Reads
from giteval.records.pins import Pins
from giteval.runtime.usercode.loading import note_inputs


class RuleReads:
    """For the functions of one suite. `began` is when its agent did."""

    def __init__(self, files: TouchedFiles, definitions: Definitions, began: float = math.inf) -> None:
        self._files = files
        self._definitions = definitions
        self._began = began

    def _now(self, name: str) -> str:
        return self._files.content(self._files.path_of(name)) or ""

    def changed_files(self, evaluation: Evaluation) -> dict[str, list[str]]:
        """By function, those that it read for this result, and that now hold something else."""
        found = {
            name: [path for path, content in reads.files.items() if self._now(path) != content]
            for name, reads in reads_of(evaluation, self._definitions).items()
        }
        return {name: paths for name, paths in found.items() if paths}

    def changed_folders(self, evaluation: Evaluation) -> dict[str, list[str]]:
        found = {
            name: [f"{path}/" for path, names in reads.folders.items() if self._now(path) != names]
            for name, reads in reads_of(evaluation, self._definitions).items()
        }
        return {name: paths for name, paths in found.items() if paths}

    def seen(self, function: UserFunction, earlier: Iterable[Reads], agent: Pins) -> Reads:
        """`earlier` add their files, so that a later comparison has both sides of each."""
        footprint = function.footprint.copy()
        touched = footprint.read | set(filter(os.path.isfile, footprint.handed_over))
        files = set(self._files.own(path for path in touched - footprint.written if not os.path.isdir(path)))
        if any(path.suffix == ".py" for path in files):
            files -= function.own_code()
        names = {self._files.name(path) for path in files if not self._is_new(path)}.difference(agent.written)
        if footprint.blind_spots:
            names |= self._named(footprint.handed_over, {*agent.files, *agent.written})
        names.update(path for reads in earlier for path in reads.files)
        folders = list(map(self._files.name, self._files.own(footprint.listed)))
        note_inputs(map(self._files.path_of, [*names, *folders]))
        return Reads(
            files={name: self._now(name) for name in sorted(names)},
            readers=self._readers(function, names),
            folders={name: self._now(name) for name in sorted(folders)},
            blind_spots=sorted(footprint.blind_spots),
        )

    def _readers(self, function: UserFunction, names: set[str]) -> dict[str, str]:
        cases: dict[str, list[str]] = {}
        for case, footprint in function.by_case.items():
            for path in footprint.read | footprint.handed_over:
                cases.setdefault(path, []).append(case)
        alone = {self._files.name(Path(path)): read[0] for path, read in cases.items() if len(read) == 1}
        return {name: alone[name] for name in sorted(names & alone.keys())}

    def _named(self, arguments: Iterable[str], agents: set[str]) -> set[str]:
        """A program cannot be watched, so what its arguments name is taken as read, and what those files name."""
        waiting = {name for name in self._files.tracked() if name not in agents}
        found: set[str] = set()
        text = " ".join(self._files.name(Path(word)) for word in arguments)
        while named := _named_in(text, waiting):
            waiting -= named
            found |= named
            text = text_of(map(self._files.path_of, named))
        return found

    def _is_new(self, path: Path) -> bool:
        """What appeared while the agent ran is its output, even where it cannot be watched."""
        return path.is_file() and path.stat().st_mtime > self._began and not self._files.is_tracked(path)


def _named_in(text: str, names: set[str]) -> set[str]:
    """By a file's own name, as a module, or by a glob or a variable in its folder."""
    words = {word.rpartition("/")[2] for word in re.findall(r"[\w./-]+", text)}
    modules = {word.rpartition(".")[2] for word in words}
    folders = set(re.findall(r"([\w.-]+)/[\w.-]*[*?${]", text))
    paths = {name: PurePosixPath(name) for name in names}
    return {
        name
        for name, path in paths.items()
        if path.name in words or path.parent.name in folders or (path.suffix == ".py" and path.stem in modules)
    }


def joined(kept: Reads, new: Reads) -> Reads:
    """For a revision that keeps some results and adds others. A file that differs between them matches neither."""
    files = {
        name: digest([was, new.files[name]]) for name, was in kept.files.items() if new.files.get(name, was) != was
    }
    return Reads(
        files=kept.files | new.files | files,
        readers={name: case for name, case in new.readers.items() if name not in kept.files} | kept.readers,
        folders=new.folders | kept.folders,
        blind_spots=sorted({*kept.blind_spots, *new.blind_spots}),
    )
