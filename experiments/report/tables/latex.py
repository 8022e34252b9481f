"""A table as LaTeX that asks for no package. Users' names stay text."""

from collections.abc import Sequence

from frequencyct.experiments.console import one_line
from frequencyct.experiments.report.tables.model import TIED, Block, Table, batched

_LINES = 64  # That a page holds.
_ROWS = 36  # Of one tabular.
_LETTERS = {letter: "\\" + letter for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": "'",
    "±": r"$\pm$",
    TIED: r"\rlap{$^\dagger$}\hspace{0.4em}",
}
# A table that is too wide is scaled down if the document has graphicx, and else uses both margins.
_FIT = (
    r"\ifdim\wd\fctbox>\linewidth\ifdefined\resizebox\setbox\fctbox=\hbox{\resizebox{\linewidth}{!}{\box\fctbox}}"
    r"\fi\fi\makebox[\linewidth]{\box\fctbox}\par\medskip"
)


def escape(text: str) -> str:
    """The text as LaTeX.

    Letters of other scripts than Latin would stop pdfLaTeX, so they become code points.
    """
    letters = (
        _LETTERS.get(letter, letter if _in_latin_fonts(letter) else f"(U+{ord(letter):04X})")
        for letter in one_line(text)
    )
    return "".join(letters).replace("--", "-{}-")


def table(content: Table) -> str:
    """The table as one LaTeX float, or as several if a page cannot hold it."""
    title = (
        content.title.partition(". ")[2] if content.title.startswith("Table ") else content.title
    )
    caption = f"{title + '. ' if title else ''}{content.caption}"
    pieces = [
        ("\n".join(_tabular(block, rows)), len(rows) + 4)
        for block in content.blocks
        for rows in batched(range(len(block.rows)), _ROWS)
    ]
    pieces += [
        (rf"{{\raggedright {escape(note)}\par}}", len(note) // 110 + 1) for note in content.notes
    ]
    floats, used = [list[str]()], len(caption) // 65 + 1
    for text, height in pieces:
        if floats[-1] and used + height > _LINES:
            floats, used = [*floats, []], 1
        floats[-1].append(text)
        used += height
    lines = [r"\ifdefined\fctbox\else\newsavebox\fctbox\fi"]
    for k, float_lines in enumerate(floats):
        heading = escape(f"{title}, continued." if k else caption)
        lines += [
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
            r"\addtocounter{table}{-1}" * bool(k) + rf"\caption{{{heading}}}\medskip",
            *float_lines,
            r"\end{table*}",
        ]
    return "\n".join([*lines, ""])


def document(tables: Sequence[Table]) -> str:
    """Every table, ready for ``pdflatex all``."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=18mm]{geometry}",
        r"\usepackage{graphicx}",
    ]
    lines.append(r"\begin{document}")
    for content in tables:
        number = content.stem.removeprefix("table")
        lines += [rf"\setcounter{{table}}{{{int(number) - 1}}}"] if number.isdecimal() else []
        lines.append(rf"\input{{{content.stem}}}\clearpage")
    return "\n".join([*lines, r"\end{document}", ""])


def _tabular(block: Block, rows: Sequence[int]) -> list[str]:
    left, every = len(block.names.header), block.rows
    aligned = "l" * left + "r" * (len(block.header) - left)
    titles = [rf"\multicolumn{{{len(g.header)}}}{{c}}{{{escape(g.title)}}}" for g in block.groups]
    heading = (
        rf"\multicolumn{{{len(block.header)}}}{{l}}{{\textbf{{{escape(block.names.title)}}}}} \\"
    )
    lines = [
        rf"\setbox\fctbox=\hbox{{\begin{{tabular}}{{{aligned}}}",
        *[heading] * bool(block.names.title),
        r"\hline",
        " & ".join([""] * left + titles) + r" \\",
        " & ".join(map(escape, block.header)) + r" \\",
        r"\hline",
    ]
    for k in rows:
        texts = (escape(cell.text).replace(r" $\pm$ ", r"$\pm$") for cell in every[k])
        marked = (
            rf"\textbf{{{t}}}" if cell.bold else t for t, cell in zip(texts, every[k], strict=True)
        )
        lines.append(" & ".join(marked) + r" \\")
    return [*lines, r"\hline", r"\end{tabular}}", _FIT]


def _in_latin_fonts(letter: str) -> bool:
    return letter.isascii() or ("À" <= letter <= "ÿ" and letter not in "ÐðÞþ")
