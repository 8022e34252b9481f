"""The two exceptions that the harness gives a meaning to, and how any exception is told."""

import re

_LONGEST = 300  # Letters of a message in a table.
# From a root, a home or a drive, to the last separator. A folder's name may hold spaces.
_FOLDERS = re.compile(
    r"""(?<![\w.)\]/\\])(?:[A-Za-z]:|~|\.\.?)?[/\\]+(?:[^\s/\\'":,;][^/\\'":,;]{0,80}[/\\]+)+"""
)


class InputError(ValueError):
    """A file or option cannot be used. The message names it and says how to mend it."""


class Declined(Exception):
    """Raised by a method that cannot run on a scan. A sweep records a ``skipped`` row."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with ``message`` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)


def one_line(cause: BaseException | str) -> str:
    """An exception or a reason as one short line for a table, without the folders of any path."""
    text = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
    line = _FOLDERS.sub("", " ".join(text[: 10 * _LONGEST].split()))
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}..."
