"""The two exceptions that the harness gives a meaning to."""


class InputError(ValueError):
    """A file or option cannot be used. The message names it and says how to mend it."""


class Declined(Exception):
    """Raised by a method that cannot run on a scan. A sweep records a ``skipped`` row."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with ``message`` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)
