"""Writing tables and figures without ever replacing what a user wrote or edited."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from frequencyct.experiments.store.files import write_atomically
from frequencyct.experiments.store.store import Store
from frequencyct.experiments.store.studies import FIRST


class Outputs:
    """The files that one study puts in ``folder``.

    For every file that is written, the store gets a receipt that is named after the file's name
    and contents. A file without a receipt is therefore the user's. Sweeps that run at once need
    no lock for this.

    Attributes:
        notices: What the user must be told of files that stayed or moved.
    """

    def __init__(self, store: Store, study: str, folder: Path) -> None:
        self._store, self._study, self._folder = store, study, folder
        self.notices: list[str] = []

    def write(self, name: str, data: bytes) -> Path:
        """Write the file, or if that name is the user's, ``NAME.new.SUFFIX``. Returns its path."""
        wanted = self._folder / name
        marks = ("" if k == 0 else ".new" if k == 1 else f".new{k}" for k in count())
        paths = (wanted.with_stem(wanted.stem + mark) for mark in marks)
        path = next(path for path in paths if self._is_free(path, data))
        if path != wanted:
            self.notices.append(
                f"{wanted} is yours or was edited, so it stays. The new one is {path.name}."
            )
        write_atomically(self._receipt(path, data), self._study.encode())
        write_atomically(path, data)
        return path

    def replace_report(self, files: Mapping[str, bytes]) -> None:
        """Write these, and remove our other tables and figures, but for other studies' tables."""
        self._set_aside_format5()
        written = {self.write(name, data) for name, data in files.items()}
        earlier: dict[str, dict[str, None]] = {}
        for path in sorted({*self._folder.glob("tables/*"), *self._folder.glob("figures/*")}):
            if path not in written and (study := self._author(path)):
                if study == self._study or path.parent.name == "figures":
                    path.unlink(missing_ok=True)
                else:
                    earlier.setdefault(study, {})[path.stem] = None
        self.notices += [
            f"{', '.join(stems)} in tables/: from the earlier study {study}."
            for study, stems in earlier.items()
        ]

    def _is_free(self, path: Path, data: bytes) -> bool:
        if not path.is_file():
            return not path.exists()
        return bool(self._author(path)) or path.read_bytes() == data

    def _author(self, path: Path) -> str:
        """The study that wrote the file as it is now, or nothing."""
        with suppress(OSError):
            return self._receipt(path, path.read_bytes()).read_text()
        return ""

    def _receipt(self, path: Path, data: bytes) -> Path:
        name = path.relative_to(self._folder).as_posix()
        digest = hashlib.sha256(name.encode() + b"\0" + data).hexdigest()
        return self._store.root / "written" / digest[:32]

    def _set_aside_format5(self) -> None:
        """Format 5 listed its files without their contents, so only their times hint at edits.

        Those that seem unedited count as ours, once a copy of each is safe.
        """
        listing, out = self._store.root / "written.json", self._store.out
        if self._folder != out or not listing.exists():
            return
        names, listed_at = json.loads(listing.read_bytes()), listing.stat().st_mtime
        copies = out / "studies" / FIRST / "as-found"
        for path in (*out.glob("*.*"), *out.glob("tables/*"), *out.glob("figures/*")):
            name = path.relative_to(out).as_posix()
            if name in names and path.stat().st_mtime <= listed_at + 1:
                write_atomically(copies / name, data := path.read_bytes())
                write_atomically(self._receipt(path, data), FIRST.encode())
        listing.unlink()
        self.notices.append(f"The files of the earlier version were copied to {copies}.")
