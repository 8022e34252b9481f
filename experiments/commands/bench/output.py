"""A benchmark's tables. They are Markdown, so that the output can be saved as a page."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich import box
from rich.segment import Segments
from rich.table import Table

from frequencyct.experiments import console
from frequencyct.experiments.commands.bench.timing import Timing


class Duel(NamedTuple):
    work: str
    ours: Timing
    alternative: str
    theirs: Timing


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = "") -> None:
    grid = Table(*header, box=box.MARKDOWN)
    for row in rows:
        grid.add_row(*row)
    console.out.print(f"\n## {title}")
    lines = console.out.render(grid, console.out.options.update_width(300))
    console.out.print(Segments(lines), end="")
    if note:
        console.out.print(note)


def duels(title: str, rows: Iterable[Duel], note: str = "") -> None:
    texts = (
        (one.work, *figures(one.ours), one.alternative, *figures(one.theirs), ratio(*one[1::2]))
        for one in rows
    )
    header = "Work", "Seconds", "MB", "Alternative", "Seconds", "MB", "Ratio"
    table(title, header, texts, note)


def figures(timing: Timing) -> tuple[str, str]:
    return seconds(timing.seconds), f"{timing.megabytes:,.0f}"


def seconds(value: float) -> str:
    return f"{value:,.{3 if value < 1 else 1 if value < 100 else 0}f}"


def ratio(ours: Timing, theirs: Timing) -> str:
    times = theirs.seconds / ours.seconds
    return f"{times:,.{1 if times < 10 else 0}f}x"
