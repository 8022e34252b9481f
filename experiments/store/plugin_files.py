"""The versions of the files that a plugin reads, which become part of its results' keys.

Nobody knows those files before the plugin runs. So a version starts empty, and each job notes in
it what it has read. A later sweep takes the version whose notes all still hold, or else a new one.
"""

import inspect
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from frequencyct import file_reads, keys, options, sources
from frequencyct.experiments.store.files import write_json

_BESIDE = "<plugin>/"  # For the plugin's own folder, so that it can be moved with its files.
_HASHED_GUESSES = 16
_SETTLED_NS = 3e9  # A newer file could change again without a change to its times.


class Note(NamedTuple):
    """One file as a job found it. ``stamp`` saves hashing it again.

    ``how`` is a field of `Reads`, or ``stamped`` where the stamp stands for the contents.
    """

    name: str
    how: str
    contents: str
    stamp: list[int] | None


class PluginFiles:
    """Those of one plugin's class, kept under ``root``. A built-in has none."""

    def __init__(self, root: Path, plugin: type) -> None:
        self._tracked = not sources.is_built_in(plugin.__module__)
        self._plugin, self._folder = plugin, root / "reads"
        self._home = f"{Path(inspect.getfile(plugin)).parent}{os.sep}"
        self._called: set[tuple[str, str]] = set()
        self._notes: dict[Path, list[Note]] = {}

    def version(self) -> str:
        """The version that the files have now. It writes nothing."""
        if not self._tracked:
            return ""
        code = keys.digest(self._plugin.__qualname__, sources.code_key(self._plugin))
        versions = sorted(f"{code}/{folder.name}" for folder in (self._folder / code).glob("*"))
        now: dict[str, str] = {}
        for version in versions:
            notes = self._read(version)
            written = {note.name for note in notes if note.how == "written"}
            inputs = [n for n in notes if n.how == "opened" or n.name not in written]
            for note in inputs:
                if (where := f"{note.how} {note.name}") not in now:
                    now[where] = self._note(note.name, note.how, notes).contents
            if all(now[f"{note.how} {note.name}"] == note.contents for note in inputs):
                return version
        return f"{code}/{keys.digest(versions, now)}"

    @contextmanager
    def noting(self, plugin: object, version: str) -> Iterator[None]:
        """Add what the plugin reads in the block to ``version``. Raises if a file has changed."""
        if not self._tracked:
            yield
            return
        settings, reads = (version, repr(options.fields_of(plugin))), file_reads.Reads()
        first = settings not in self._called
        self._called.add(settings)
        try:
            with file_reads.of_plugin(plugin, first) as reads:
                yield
        finally:  # A call that fails may have loaded the weights that the next one uses.
            self._add(reads, version, first)

    def _add(self, reads: file_reads.Reads, version: str, first: bool) -> None:
        known = self._read(version)
        reads.discard(lambda path: path.is_relative_to(self._folder.parent.resolve()))
        kept = filter(os.path.isfile, reads.written)  # Only these can be named by a later job.
        new = [Note(self._stored(name), "written", "", None) for name in kept]
        # A pattern in the code may match a whole training set, which is not worth hashing.
        many = sum(stamp is not None for stamp in reads.named.values()) > _HASHED_GUESSES
        how = "stamped" if many else "named"
        new += [self._note(self._stored(name), how, known) for name in reads.named]
        opened = {note.name: note.contents for note in known if note.how == "opened"}
        for name, stamp in reads.opened.items():
            new.append(note := self._note(self._stored(name), "opened", known + new))
            replaced = note.contents and stamp != file_reads.stamp(name)
            if replaced or opened.get(note.name, note.contents) != note.contents:
                raise RuntimeError(f"{Path(name).name} changed during the run. Run it again.")
        held = {note[:3] for note in known}
        if (new := sorted(note for note in new if note[:3] not in held)) or first:
            with suppress(PermissionError):  # Then no result can be stored either.
                write_json(self._folder / version / f"{keys.digest(new)}.json", new)

    def _read(self, version: str) -> list[Note]:
        files = sorted((self._folder / version).glob("*.json"))
        for file in files:
            if file not in self._notes:
                self._notes[file] = [Note(*note) for note in json.loads(file.read_bytes())]
        return [note for file in files for note in self._notes[file]]

    def _note(self, name: str, how: str, known: list[Note]) -> Note:
        """The file as it is now. It is hashed only if no known note has its stamp."""
        path = self._path(name)
        # An empty file is a flag, such as one that asks a plugin to stop. No weights are in it.
        if not (found := file_reads.stamp(str(path))) or (not found[0] and path.is_file()):
            return Note(name, how, "", None)
        if how == "stamped":
            return Note(name, how, str(found), None)
        stamp: Any = list(found)
        same = (note.contents for note in known if note.stamp == stamp and note.name == name)
        contents = next(same, None) or _contents(path)
        return Note(name, how, contents, stamp if time.time_ns() - found[3] > _SETTLED_NS else None)

    def _stored(self, name: str) -> str:
        return _BESIDE + name.removeprefix(self._home) if name.startswith(self._home) else name

    def _path(self, stored: str) -> Path:
        if stored.startswith(_BESIDE):
            return Path(self._home, stored.removeprefix(_BESIDE))
        return file_reads.resolved(stored)


def _contents(path: Path) -> str:
    """A file's bytes, or just the names in a folder, as a hash."""
    if not os.access(path, os.R_OK):
        return ""
    if path.is_dir():
        return keys.digest(sorted(entry.name for entry in path.glob("[!._]*")))
    return keys.digest(path)
