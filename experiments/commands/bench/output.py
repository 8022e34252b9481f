"""A benchmark's tables. They are Markdown, so that the output can be saved as a page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.segment import Segments
from rich.table import Table

from frequencyct.experiments import console
from frequencyct.experiments.commands.bench.timing import Timing


class Comparison(NamedTuple):
    """One job, as the product does it and as its alternative does."""

    work: str
    ours: Timing
    alternative: str
    theirs: Timing


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = "") -> None:
    """Print one table under a heading, with a note below it."""
    grid = Table(*header, box=box.MARKDOWN)
    for row in rows:
        grid.add_row(*row)
    console.out.print(f"\n## {title}")
    lines = console.out.render(grid, console.out.options.update_width(300))
    console.out.print(Segments(lines), end="")
    if note:
        console.out.print(note)


def comparisons(title: str, rows: Iterable[Comparison], note: str = "") -> None:
    """Print a table of our times beside those of the alternatives."""
    texts = (
        (row.work, *figures(row.ours), row.alternative, *figures(row.theirs), ratio(row))
        for row in rows
    )
    header = "Work", "Seconds", "MB", "Alternative", "Seconds", "MB", "Ratio"
    table(title, header, texts, note)


def figures(timing: Timing) -> tuple[str, str]:
    """The seconds and the megabytes, as text."""
    return seconds(timing.seconds), f"{timing.megabytes:,.0f}"


def seconds(value: float) -> str:
    """A time in seconds, to about three digits."""
    return f"{value:,.{3 if value < 1 else 1 if value < 100 else 0}f}"


def ratio(row: Comparison) -> str:
    """How many times as long the alternative takes."""
    times = row.theirs.seconds / row.ours.seconds
    return f"{times:,.{1 if times < 10 else 0}f}x"
