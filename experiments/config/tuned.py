"""The settings file: `tune` writes it, and ``sweep --settings`` reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frequencyct import options
from frequencyct.denoiser import Budget
from frequencyct.errors import require
from frequencyct.experiments.config import yaml_file


@dataclass(frozen=True)
class Tuned:
    """Each method's options, and the budget that they were chosen for, if it is known."""

    methods: dict[str, dict[str, Any] | None]
    budget: Budget | None = None

    @classmethod
    def read(cls, path: Path) -> Tuned:
        """The settings in a YAML file."""
        with yaml_file.opened(path, "--settings") as content:
            return options.build(cls, yaml_file.typed(content), "")

    def text(self, comment: Sequence[str]) -> str:
        """The file's content, below these lines of comment."""
        body = yaml_file.dump({"budget": self.budget, "methods": self.methods})
        return "".join(f"# {line}\n" for line in comment) + body

    def values(self) -> dict[str, list[Any]]:
        """The settings as overrides."""
        return {
            f"methods.{method}.{name}": [value]
            for method, chosen in self.methods.items()
            for name, value in (chosen or {}).items()
        }

    def require_budget(self, budgets: Sequence[str]) -> None:
        """Raise `InputError` unless every row has the budget that was tuned for."""
        require(
            self.budget is None or set(budgets) == {self.budget},
            f"--settings were tuned at budget={self.budget}, and would not suit another. Sweep at "
            "that budget, or tune again.",
        )
