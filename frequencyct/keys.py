"""Stable hashes of values, which name stored results and seed their noise."""

import hashlib
import json
import time
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

_SETTLED_SECONDS = 3  # A newer file could change again within one tick of its disk's clock.


def canonical(value: Any) -> Any:
    """``value`` as JSON data, with one spelling for equal values: 5e5 is 500000.

    An array or a path is replaced by a hash of its contents, so moving a file changes no key.
    """
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: canonical(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {str(name): canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, np.ndarray):
        data = np.asarray(value + 0.0, "<f4").tobytes()  # Adding 0 turns -0.0 into 0.0.
        return {"shape": list(value.shape), "sha256": hashlib.sha256(data).hexdigest()}
    if isinstance(value, Path):
        return {"contents": _contents(value)}
    if isinstance(value, np.generic):
        return canonical(value.item())
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def digest(*values: Any) -> str:
    """A 128-bit key, in hexadecimal, for the canonical form of ``values``."""
    text = json.dumps(canonical(values), sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _contents(path: Path) -> str:
    if path.is_dir():
        return digest({entry.name: entry for entry in path.iterdir()})
    if not path.is_file():
        return ""
    status = path.stat()
    if time.time() - status.st_ctime < _SETTLED_SECONDS:
        return _file_contents.__wrapped__(path)
    return _file_contents(path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _file_contents(path: Path, *version: int) -> str:
    """Every cell checks its method's files, and a checkpoint may hold gigabytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
