"""The studies of a store. Each is the plan of one sweep, and none is ever replaced."""

import hashlib
import json
import time
from pathlib import Path
from typing import NamedTuple

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.store import format5
from frequencyct.experiments.store.files import read_json, write_atomically, write_json
from frequencyct.experiments.store.plan import Plan

FIRST = "first"
"""The name of the one study that a store of format 5 held."""


class Study(NamedTuple):
    """``started`` is when it was last run, in seconds since 1970."""

    name: str
    started: float
    summary: str


class Studies:
    """Each plan is ``studies/NAME.json``, beside a short ``NAME.about`` for lists."""

    def __init__(self, root: Path) -> None:
        self._folder, self._of_format5 = root / "studies", root / "plan.json"

    def add(self, plan: Plan) -> str:
        """Keep the plan, as the latest. Returns its name."""
        text = _text(plan)
        name = _name(text)
        write_atomically(self._folder / f"{name}.json", text)
        write_json(self._folder / f"{name}.about", Study(name, time.time(), _summary(plan)))
        return name

    @staticmethod
    def name_of(plan: Plan) -> str:
        """It comes from the plan's contents, so a sweep that is run again is the same study."""
        return _name(_text(plan))

    def all(self) -> list[Study]:
        """From the earliest to the latest."""
        studies = [Study(*read_json(file)) for file in self._folder.glob("*.about")]
        studies.sort(key=lambda study: study.started)
        if self._of_format5.exists():
            started = self._of_format5.stat().st_mtime
            studies.insert(0, Study(FIRST, started, "The study that an earlier version ran here."))
        return studies

    def find(self, name: str | None) -> str:
        """That name if the store has it, or by default the latest study's."""
        names = [study.name for study in self.all()]
        require(names, f"{self._folder.parents[1]} holds no sweep yet.")
        options.require_known("study", name or names[-1], names)
        return name or names[-1]

    def plan(self, name: str) -> Plan:
        if name == FIRST:
            return Plan.from_json(format5.migrated(read_json(self._of_format5)))
        return Plan.from_json(read_json(self._folder / f"{name}.json"))


def _text(plan: Plan) -> bytes:
    return json.dumps(plan.to_json(), default=repr).encode()


def _name(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:8]


def _summary(plan: Plan) -> str:
    lists = {
        "tables": [table.name for table in plan.tables],
        "datasets": [about.name for about in plan.datasets],
        "doses": [str(condition.dose) for condition in plan.conditions],
        "methods": [variant.method for variant in plan.variants],
    }
    parts = [f"{title} {','.join(dict.fromkeys(names))}" for title, names in lists.items()]
    patients = len({plan.slices[index].patient for index in plan.scored})
    return f"{plan.experiment}: {'; '.join(parts)}; patients {patients}; cells {len(plan.cells):,}."
