"""A table as text in rows, before any markup."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

SCORES = ("PSNR (dB)", "SSIM (%)", "RMSE (HU)")
NONE = "-"
TIED = "†"


class Cell(NamedTuple):
    text: str
    bold: bool = False


class Group(NamedTuple):
    """Columns under one heading. ``rows`` has their part of each row."""

    title: str
    header: list[str]
    rows: list[list[Cell]]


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
    def rows(self) -> list[list[Cell]]:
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


def cells(*texts: str) -> list[Cell]:
    return list(map(Cell, texts))


def number(value: float | None, style: str = ".2f") -> str:
    return (
        NONE
        if pd.isna(value)
        else format(value, "z" + style if style[0] == "." else f"+z{style[1:]}")
    )
