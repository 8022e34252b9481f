"""``--slices``: a CSV file that names the slices to score."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from frequencyct.errors import InputError, require
from frequencyct.io import Series

_MAX_BYTES = 2**26
_UID = "sop_instance_uid"
_COLUMNS = f"Its first line must name the columns patient and slice, or patient and {_UID}."


@dataclass(frozen=True)
class Listed:
    """One line of the list. It names its slice by ``uid``, or else by ``series`` and ``slice``."""

    where: str
    dataset: str
    patient: str
    series: int
    slice: int
    uid: str

    def index_in(self, series: Series, number: int) -> int | None:
        """The index of its slice in the patient's series with that number, or None."""
        if self.uid:
            return series.instances.index(self.uid) if self.uid in series.instances else None
        return self.slice if number == self.series and self.slice < len(series) else None

    def __str__(self) -> str:
        which = self.uid or f"{self.slice} in series {self.series}"
        return f"slice {which} of patient {self.patient}"


def read(path: Path) -> list[Listed]:
    """The lines of the file, each once. A mistake raises `InputError`."""
    require(path.is_file(), f"--slices {path} is no file")
    require(path.stat().st_size <= _MAX_BYTES, f"--slices {path} is over 64 MB: is it a CSV file?")
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    text = str(decoded or "").lstrip("\ufeff \r\n")
    delimiter = max(",;\t", key=re.split("[\r\n]", text, maxsplit=1)[0].count)
    reader = csv.reader(
        io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        lines = [(reader.line_num, [_plain(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"--slices {path}, line {reader.line_num}: {error}") from None
    lines = [(number, row) for number, row in lines if any(row)]
    header = [name.lower() for name in lines[0][1]] if lines else []
    require("patient" in header and {"slice", _UID} & set(header), f"--slices {path}: {_COLUMNS}")
    for name in ("dataset", "patient", "series", "slice", _UID):
        require(header.count(name) < 2, f"--slices {path} has two columns named {name}. Keep one.")
    require(lines[1:], f"--slices {path} lists no slice")
    listed: dict[object, Listed] = {}
    for number, row in lines[1:]:
        where, cells = f"--slices {path}, line {number}", dict(zip(header, row, strict=False))
        require(not any(row[len(header) :]), f"{where} has more fields than the first line")
        require(cells.get("patient"), f"{where} names no patient")
        uid = cells.get(_UID, "")
        series = _count(where, "series", cells.get("series") or "0")
        index = 0 if uid else _count(where, "slice", cells.get("slice", ""))
        fields = cells.get("dataset", ""), cells["patient"], series, index, uid
        listed.setdefault(fields, Listed(where, *fields))
    return list(listed.values())


def _plain(cell: str) -> str:
    """Without the apostrophe that metrics.csv puts before a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", cell.strip())


def _count(where: str, name: str, text: str) -> int:
    whole = re.fullmatch(r"([0-9]{1,9})(\.00?)?", text)
    if not whole:
        raise InputError(f"{where}: {name} must be a whole number from 0, got {text!r}")
    return int(whole[1])
