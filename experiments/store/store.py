"""A sweep's results on disk. docs/results.md gives the format.

Every file appears by atomic rename, so the store needs no lock and works on a shared disk.
"""

from __future__ import annotations

import io
import json
import os
import time
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import require
from frequencyct.experiments.store import signing
from frequencyct.experiments.store.files import read_json, write_atomically, write_json
from frequencyct.experiments.store.plan import Cell, Job
from frequencyct.experiments.store.studies import Studies

FORMAT = 6
Array = NDArray[np.float32]
Record = dict[str, Any]
Kind = Literal["references", "sinograms"]

_WRITTEN = ("metrics.csv", "tables", "report.html", "figures")
_SILENT_SECONDS = 60  # After so long without a sign of life, a job no longer counts as running.


def _path(folder: Path, key: str, suffix: str) -> Path:
    return folder / f"{key[:2]}/{key}.{suffix}"


class Records:
    """The cells, or the fits. Each has a record and, if it went well, an array and curves."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, key: str) -> Record:
        """Its status is ``missing`` if it is absent or any of it is cut short."""
        stem = f"{self._folder}/{key[:2]}/{key}"  # pathlib would take as long as the reading.
        with suppress(FileNotFoundError, ValueError), io.FileIO(f"{stem}.json") as file:
            record: Record = json.loads(file.read())
            if record["status"] != "ok" or os.stat(f"{stem}.npz").st_size == record["bytes"]:  # noqa: PTH116
                return record
        return {"status": "missing"}

    def write_record(self, key: str, record: Record) -> None:
        write_json(_path(self._folder, key, "json"), record)

    def fail(self, key: str, record: Record) -> None:
        """Record a failure or a skip, unless another sweep has just finished the same work."""
        if self.record(key)["status"] != "ok":
            self.write_record(key, record)

    def write(
        self, key: str, record: Record, curves: Mapping[str, Sequence[float]], **arrays: Any
    ) -> None:
        """The record goes last: the result exists once it does."""
        buffer = io.BytesIO()
        arrays |= {f"curve.{name}": np.array(curve, np.float32) for name, curve in curves.items()}
        np.savez(buffer, **arrays)
        write_atomically(_path(self._folder, key, "npz"), buffer.getvalue())
        self.write_record(key, record | {"bytes": len(buffer.getvalue())})

    def array(self, key: str, name: str) -> NDArray[Any]:
        with np.load(_path(self._folder, key, "npz")) as arrays:
            return np.asarray(arrays[name])

    def curves(self, key: str) -> dict[str, Array]:
        with np.load(_path(self._folder, key, "npz")) as arrays:
            return {n.removeprefix("curve."): arrays[n] for n in arrays if n.startswith("curve.")}

    def model(self, key: str) -> bytes | None:
        """A fit's pickled model, or None unless one of this user's own runs wrote it."""
        with suppress(FileNotFoundError, KeyError, ValueError, zipfile.BadZipFile):
            return signing.verified(key, self.array(key, "model").tobytes())
        return None

    def checkpoint(self, key: str) -> Path:
        """Where unfinished work is kept."""
        return _path(self._folder, key, "checkpoint")

    def heartbeat(self, key: str) -> Path:
        """The file that holds a running job's start, and is touched as long as it runs."""
        return _path(self._folder, key, "running")

    def running(self, keys: Iterable[str]) -> dict[str, float]:
        """For those of these jobs that are running now, the seconds since their start."""
        found = {}
        for key in keys:
            with suppress(OSError, ValueError):
                if time.time() - self.heartbeat(key).stat().st_mtime < _SILENT_SECONDS:
                    found[key] = time.time() - float(self.heartbeat(key).read_text())
        return found

    def forget(self, key: str, wholly: bool) -> None:
        """Make it missing. A finished one stays, as does a checkpoint, unless ``wholly``."""
        if wholly or self.record(key)["status"] in ("failed", "skipped"):
            _path(self._folder, key, "json").unlink(missing_ok=True)
        if wholly:
            self.checkpoint(key).unlink(missing_ok=True)

    def count(self) -> int:
        return sum(1 for _ in self._folder.glob("*/*.json"))


class Store:
    """The folder ``store`` in a sweep's ``out``. Making this object touches nothing."""

    def __init__(self, out: Path) -> None:
        self.out, self.root = out, out / "store"
        self._marker = self.root / "format.json"
        self.cells, self.fits = Records(self.root / "cells"), Records(self.root / "fits")
        self.studies = Studies(self.root)

    def records(self, job: Job) -> Records:
        return self.cells if isinstance(job, Cell) else self.fits

    @classmethod
    def open(cls, out: Path) -> Store:
        store = cls(out)
        require(
            store._marker.is_file(),
            f"{out} holds no sweep. Give the folder that `frequencyct sweep` wrote to.",
        )
        store.check()
        return store

    def check(self) -> None:
        """Refuse a folder whose files a sweep would overwrite or misread."""
        if self._marker.exists():
            version = read_json(self._marker)["format"]
            require(
                version <= FORMAT,
                f"{self.root} has format {version}, and this version reads up to {FORMAT}. "
                "Upgrade frequencyct.",
            )
            require(version >= 5, f"{self.root} has format {version}, which was never released.")
            return
        require(self.nearest_folder().is_dir(), f"{self.nearest_folder()} is a file. Change --out.")
        for path in (*(self.out / name for name in _WRITTEN), *self.root.glob("[!.]*")):
            require(
                not path.exists() or self._marker.exists(),  # Another sweep may just have begun.
                f"{path} is not from a sweep, and might be overwritten. Choose another --out.",
            )

    def nearest_folder(self) -> Path:
        """The store, or the nearest path above it that exists."""
        return next(path for path in (self.root, *self.root.absolute().parents) if path.exists())

    def create(self) -> None:
        """Make the store, or bring it to today's format."""
        if not self._marker.exists() or read_json(self._marker)["format"] < FORMAT:
            write_json(self._marker, {"format": FORMAT})
            write_atomically(self.root / ".gitignore", b"*\n")  # It holds patients' images.

    def read_calibration(self, key: str) -> list[Any] | None:
        with suppress(FileNotFoundError, ValueError):
            return list(json.loads((self.root / "calibrations" / f"{key}.json").read_bytes()))
        return None

    def write_calibration(self, key: str, value: list[Any]) -> None:
        write_json(self.root / "calibrations" / f"{key}.json", value)

    def has_array(self, kind: Kind, key: str) -> bool:
        try:
            np.load(_path(self.root / kind, key, "npy"), mmap_mode="r")
        except (FileNotFoundError, ValueError, EOFError):
            return False
        return True

    def read_array(self, kind: Kind, key: str) -> Array:
        path = _path(self.root / kind, key, "npy")
        require(self.has_array(kind, key), f"{path} is missing or damaged. Run the sweep again.")
        return np.asarray(np.load(path))

    def write_array(self, kind: Kind, key: str, array: Array) -> None:
        buffer = io.BytesIO()
        np.save(buffer, array)
        write_atomically(_path(self.root / kind, key, "npy"), buffer.getvalue())
