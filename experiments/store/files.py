"""Writing a file so that nobody ever reads half of it, and reading it back."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frequencyct.errors import InputError


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Name the folder in an error that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.filename:
            raise
        raise OSError(error.errno, error.strerror or str(error), str(folder)) from error


def write_atomically(path: Path, data: bytes) -> None:
    """The file appears by a rename, once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with writing_to(path.parent), partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """`write_atomically`, for JSON data."""
    write_atomically(path, json.dumps(value, default=repr).encode())


def read_json(path: Path) -> Any:
    """The data of a file that cannot be made again, so that damage to it is an error."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is damaged. Restore it from a copy.") from None
