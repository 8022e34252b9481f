"""A table as text in rows, before any markup."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import pandas as pd

T = TypeVar("T")

NONE = "-"
TIED = "†"


class TableCell(NamedTuple):
    """The text of one cell."""

    text: str
    bold: bool = False


class Group(NamedTuple):
    """Columns under one heading. ``rows`` has their part of each row."""

    title: str
    header: list[str]
    rows: list[list[TableCell]]


@dataclass(frozen=True)
class Block:
    """Rows that share a header. ``names`` holds the first columns, which name the rows.

    A ``wide`` block is transposed on a terminal.
    """

    names: Group
    groups: list[Group]
    wide: bool = False

    @property
    def header(self) -> list[str]:
        """The name of every column."""
        return [name for group in (self.names, *self.groups) for name in group.header]

    @property
    def rows(self) -> list[list[TableCell]]:
        """The cells of every row, across all groups."""
        parts = zip(*(group.rows for group in (self.names, *self.groups)), strict=True)
        return [[cell for part in row for cell in part] for row in parts]


@dataclass(frozen=True)
class Table:
    """``frame`` holds the same figures in long form. SSIM is in per cent throughout."""

    stem: str
    title: str
    caption: str
    notes: list[str]
    blocks: list[Block]
    frame: pd.DataFrame


def cells(*texts: str) -> list[TableCell]:
    """Those texts as cells that are not bold."""
    return list(map(TableCell, texts))


def number(value: float | None, style: str = ".2f") -> str:
    """The value in a format such as ".2f" or "+.1f", or a dash if it is not finite."""
    if pd.isna(value) or math.isinf(value or 0):
        return NONE
    return format(value, "z" + style if style[0] == "." else f"+z{style[1:]}")


def batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """The items in parts of that size. The last part may be shorter."""
    return [items[k : k + size] for k in range(0, len(items), size)]


def style_for(values: Iterable[float]) -> str:
    """Two decimals, or as many as give three digits to the largest of these values."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    return f".{min(max(2 - math.floor(math.log10(largest)), 2), 12)}f"
