"""A table as text in rows, before any markup."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

NONE = "-"
TIED = "†"


class TableCell(NamedTuple):
    text: str
    bold: bool = False


class Group(NamedTuple):
    """Columns under one heading. ``rows`` has their part of each row."""

    title: str
    header: list[str]
    rows: list[list[TableCell]]


@dataclass(frozen=True)
class Block:
    """``names`` holds the first columns, which name the rows. A terminal turns a ``wide`` block."""

    names: Group
    groups: list[Group]
    wide: bool = False

    @property
    def header(self) -> list[str]:
        return [name for group in (self.names, *self.groups) for name in group.header]

    @property
    def rows(self) -> list[list[TableCell]]:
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
    return list(map(TableCell, texts))


def number(value: float | None, style: str = ".2f") -> str:
    return (
        NONE
        if pd.isna(value) or math.isinf(value or 0)
        else format(value, "z" + style if style[0] == "." else f"+z{style[1:]}")
    )


def style_for(values: Iterable[float]) -> str:
    """Two decimals, or as many as give three digits to the largest of these values."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    return f".{min(max(2 - math.floor(math.log10(largest)), 2), 12)}f"
