"""A table as Markdown, CSV and terminal text. Users' names stay text in each."""

import re

import pandas as pd
from rich import box
from rich.segment import Segments
from rich.table import Table as RichTable
from rich.text import Text

from frequencyct.experiments import console
from frequencyct.experiments.console import one_line
from frequencyct.experiments.report.tables.model import Block, Group, Table, TableCell, cells

_FORMULA = set("=+-@\t\r")
_WIDEST = 30  # Letters of a word on a terminal.


def markdown(table: Table) -> str:
    """The table with its title, caption and notes, as Markdown."""

    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", one_line(text))

    def paragraph(text: str) -> str:
        """A paragraph that starts with a name must not become a list or code."""
        return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", escape(text).strip())

    lines = [f"## {escape(table.title)}", ""]
    for block in table.blocks:
        alone = len(block.groups) == 1
        if heading := block.groups[0].title if alone else block.names.title:
            lines += [f"### {escape(heading)}", ""]
        header = block.names.header + [
            f"{group.title}: {name}" if k == 0 and not alone else name
            for group in block.groups
            for k, name in enumerate(group.header)
        ]
        left = len(block.names.header)
        lines += [
            f"| {' | '.join(map(escape, header))} |",
            "|" + "---|" * left + "--:|" * (len(header) - left),
        ]
        for row in block.rows:
            texts = (f"**{escape(cell.text)}**" if cell.bold else escape(cell.text) for cell in row)
            lines.append(f"| {' | '.join(texts)} |")
        lines.append("")
    return "\n".join(lines) + "".join(f"\n{paragraph(t)}\n" for t in (table.caption, *table.notes))


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    safe = {}
    for name, column in frame.select_dtypes(exclude="number").items():
        if risky := [
            text for text in column.unique() if isinstance(text, str) and text[:1] in _FORMULA
        ]:
            safe[name] = column.replace({text: f"'{text}" for text in risky})
    return str(frame.assign(**safe).to_csv(index=False, lineterminator="\n"))


def show(table: Table) -> None:
    """Print the table, one group of columns at a time, so that it fits 80 characters."""
    console.out.print(f"\n{one_line(table.title)}", style="bold")
    for block in table.blocks:
        for group in block.groups:
            if not all(cell.text == "absent" for row in group.rows for cell in row):
                _show(_turned(block.names, group) if block.wide else Block(block.names, [group]))
    for text in (table.caption, *table.notes):
        console.out.print(one_line(text))


def _turned(names: Group, group: Group) -> Block:
    rows: list[list[TableCell]] = [list(row) for row in zip(*group.rows, strict=True)]
    methods = Group("", names.header, [cells(name) for name in group.header])
    return Block(methods, [Group(group.title, [row[0].text for row in names.rows], rows)])


def _show(block: Block) -> None:
    """Names wrap, and figures never do. What still does not fit overhangs, and is not cut off."""
    title = Text(one_line(block.groups[0].title))
    grid, width = RichTable(title=title, box=box.SIMPLE, padding=(0, 1, 0, 0)), 2
    rows = [[Text(one_line(c.text), "bold" if c.bold else "") for c in row] for row in block.rows]
    for k, name in enumerate(block.header):
        texts, figure = [row[k].plain for row in rows], k >= len(block.names.header)
        pieces = name.split() + (texts if figure else " ".join(texts).split())
        least = min(max(map(len, pieces)), _WIDEST)
        grid.add_column(
            name, justify="right" if figure else "left", overflow="fold", min_width=least
        )
        width += least + 2
    for row in rows:
        grid.add_row(*row)
    lines = console.out.render(
        grid, console.out.options.update_width(max(width, console.out.width))
    )
    console.out.print(Segments(lines), end="")
