"""A table as LaTeX that asks for no package. Users' names stay text."""

from collections.abc import Sequence

from frequencyct.experiments.console import one_line
from frequencyct.experiments.tables.model import TIED, Block, Table

_LINES = 44  # Of one float, which must fit a page with its caption.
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
# A table that is too wide is scaled down, wherever the document has loaded graphicx.
_FIT = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\resizebox{\linewidth}{!}{\box0}\else\box0\fi"
    r"\else\leavevmode\box0\fi\par\medskip"
)


def escape(text: str) -> str:
    """pdfLaTeX stops at other scripts than Latin, so those become code points."""
    letters = (
        _LETTERS.get(letter, letter if _in_latin_fonts(letter) else f"(U+{ord(letter):04X})")
        for letter in one_line(text)
    )
    return "".join(letters).replace("--", "-{}-")


def table(one: Table) -> str:
    floats, used = [list[str]()], 0
    for block in one.blocks:
        for start in range(0, len(block.rows), _LINES):
            rows = range(start, min(start + _LINES, len(block.rows)))
            if used and used + len(rows) + 3 > _LINES:
                floats, used = [*floats, []], 0
            floats[-1] += _tabular(block, rows)
            used += len(rows) + 3
    title = one.title.partition(". ")[2] if one.title.startswith("Table ") else one.title
    lines = []
    for k, own in enumerate(floats):
        caption = f"{title}, continued." if k else f"{title + '. ' if title else ''}{one.caption}"
        notes = one.notes if k == len(floats) - 1 else []
        lines += [
            r"\begin{table*}",
            r"\centering\scriptsize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.2}",
            r"\addtocounter{table}{-1}" * bool(k) + rf"\caption{{{escape(caption)}}}\medskip",
            *own,
            *(rf"{{\raggedright {escape(note)}\par}}" for note in notes),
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
    titles = [rf"\multicolumn{{{len(g.header)}}}{{c}}{{{escape(g.title)}}}" for g in block.groups]
    heading = (
        rf"\multicolumn{{{len(block.header)}}}{{l}}{{\textbf{{{escape(block.names.title)}}}}} \\"
    )
    lines = [
        rf"\setbox0=\hbox{{\begin{{tabular}}{{{'l' * left}{'r' * (len(block.header) - left)}}}",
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
