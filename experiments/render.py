"""A table as Markdown, LaTeX, CSV and terminal text. Users' names stay text in each."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

import pandas as pd
from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from frequencyct.experiments import console
from frequencyct.experiments.console import one_line
from frequencyct.experiments.tables import Column, Table

_SCORES = ("PSNR (dB)", "SSIM (%)", "RMSE (HU)")
_LATEX_COLUMNS = 2  # Conditions side by side: more would not fit a page.
_LATEX = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
}


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", one_line(text))

    lines = []
    for column in table.columns:
        lines += [f"### {escape(column.title)}", ""]
        lines += [f"| Method | Trained on | {' | '.join(_SCORES)} |", "|---|---|--:|--:|--:|"]
        lines += [f"| {' | '.join(row)} |" for row in _rows([column], escape, "**{}**")]
        lines.append("")
    return "\n".join(lines) + "".join(f"\n{escape(t)}\n" for t in (table.caption, *table.notes))


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        # Like the rest of this file, it asks for no package; pdfLaTeX stops at other scripts.
        return "".join(
            _LATEX.get(letter, letter if _in_latin_fonts(letter) else f"(U+{ord(letter):04X})")
            for letter in one_line(text)
        )

    alike = [list(own) for _, own in groupby(table.columns, lambda column: column.variants)]
    blocks = [
        own[k : k + _LATEX_COLUMNS] for own in alike for k in range(0, len(own), _LATEX_COLUMNS)
    ]
    width = 3 * max(map(len, blocks))
    lines = [
        r"\begin{table*}",
        r"\centering\scriptsize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.3}",
        rf"\caption{{{escape(' '.join([table.caption, *table.notes]))}}}\medskip",
        rf"\begin{{tabular}}{{p{{2.4cm}}l{'r' * width}}}",
    ]
    for columns in blocks:
        titles = [rf"\multicolumn{{3}}{{c}}{{{escape(column.title)}}}" for column in columns]
        header = ["Method", "Trained on", *map(escape, _SCORES * len(columns))]
        lines += [r"\hline", " & ".join(["", "", *titles]) + r" \\"]
        lines += [" & ".join(header) + r" \\", r"\hline"]
        lines += [
            r"\raggedright " + " & ".join(row) + r" \\"
            for row in _rows(columns, escape, r"\textbf{{{}}}")
        ]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table*}", ""])


def csv(frame: pd.DataFrame) -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    texts = frame.select_dtypes(exclude="number")
    safe = texts.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return str(frame.assign(**safe).to_csv(index=False, lineterminator="\n"))


def show(table: Table) -> None:
    for column in table.columns:
        # Tight, so that the longest built-in name fits 80 columns.
        title = Text(one_line(column.title))
        grid = RichTable("Method", "Trained on", title=title, box=box.SIMPLE, padding=(0, 1, 0, 0))
        grid.columns[0].overflow = "fold"
        for name in _SCORES:
            grid.add_column(name, justify="right", no_wrap=True)
        for row in _rows([column], one_line, "\x1b[1m{}\x1b[0m"):
            grid.add_row(*map(Text.from_ansi, row))
        console.out.print(grid, soft_wrap=False)
    for text in (table.caption, *table.notes):
        console.out.print(one_line(text))


def _rows(columns: list[Column], escape: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    bests = [column.best() for column in columns]
    for index, variant in enumerate(columns[0].variants):
        row = [escape(variant.title), variant.trained_on]
        for column, best in zip(columns, bests, strict=True):
            entry = column.entries[index]
            if entry.mean is None:
                row += [entry.status] * 3
                continue
            for k, mean in enumerate(entry.mean):
                text = escape(f"{mean:.2f}" + (f" ± {entry.std[k]:.2f}" if entry.std else ""))
                row.append(bold.format(text) if best and mean == best[k] else text)
        yield row


def _in_latin_fonts(letter: str) -> bool:
    return letter.isascii() or ("À" <= letter <= "ÿ" and letter not in "ÐðÞþ")
