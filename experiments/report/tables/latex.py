"""A table as LaTeX that asks for no package. Users' names stay text."""

from collections.abc import Sequence

from frequencyct.experiments.console import one_line
from frequencyct.experiments.report.tables.model import TIED, Block, Table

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
    """pdfLaTeX stops at other scripts than Latin, so those become code points."""
    letters = (
        _LETTERS.get(letter, letter if _in_latin_fonts(letter) else f"(U+{ord(letter):04X})")
        for letter in one_line(text)
    )
    return "".join(letters).replace("--", "-{}-")


def table(one: Table) -> str:
    """One float, or several where a page could not hold it."""
    title = one.title.partition(". ")[2] if one.title.startswith("Table ") else one.title
    caption = f"{title + '. ' if title else ''}{one.caption}"
    pieces = [
        ("\n".join(_tabular(block, rows)), len(rows) + 4)
        for block in one.blocks
        for start in range(0, len(block.rows), _ROWS)
        for rows in [range(start, min(start + _ROWS, len(block.rows)))]
    ]
    pieces += [
        (rf"{{\raggedright {escape(note)}\par}}", len(note) // 110 + 1) for note in one.notes
    ]
    floats, used = [list[str]()], len(caption) // 65 + 1
    for text, height in pieces:
        if floats[-1] and used + height > _LINES:
            floats, used = [*floats, []], 1
        floats[-1].append(text)
        used += height
    lines = [r"\ifdefined\fctbox\else\newsavebox\fctbox\fi"]
    for k, own in enumerate(floats):
        heading = escape(f"{title}, continued." if k else caption)
        lines += [
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
            r"\addtocounter{table}{-1}" * bool(k) + rf"\caption{{{heading}}}\medskip",
            *own,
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
    for one in tables:
        number = one.stem.removeprefix("table")
        lines += [rf"\setcounter{{table}}{{{int(number) - 1}}}"] if number.isdecimal() else []
        lines.append(rf"\input{{{one.stem}}}\clearpage")
    return "\n".join([*lines, r"\end{document}", ""])


def _tabular(block: Block, rows: range) -> list[str]:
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
        texts = (escape(one.text).replace(r" $\pm$ ", r"$\pm$") for one in every[k])
        marked = (
            rf"\textbf{{{t}}}" if one.bold else t for t, one in zip(texts, every[k], strict=True)
        )
        lines.append(" & ".join(marked) + r" \\")
    return [*lines, r"\hline", r"\end{tabular}}", _FIT]


def _in_latin_fonts(letter: str) -> bool:
    return letter.isascii() or ("À" <= letter <= "ÿ" and letter not in "ÐðÞþ")
