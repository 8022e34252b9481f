"""The terminal. Names from users' files and plugins are never read as markup."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def tracked(items: Sequence[T]) -> Iterable[T]:
    """The items, with a progress bar if this is a terminal."""
    return track(items, "", console=err, transient=True, disable=not err.is_terminal)


def one_line(text: str) -> str:
    """``text`` without line breaks and control characters."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """To two or three digits, in a unit that suits it."""
    units = ("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60)
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{seconds / size:.{int(seconds < 10 * size)}f} {name}"
