"""The settings file: `tune` writes it, and ``sweep --settings`` reads it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from frequencyct import options
from frequencyct.denoiser import Budget
from frequencyct.errors import InputError, require

_MAX_BYTES = 2**20


@dataclass(frozen=True)
class Tuned:
    """Each method's options, and the budget that they were chosen for, if it is known."""

    methods: dict[str, dict[str, Any] | None]
    budget: Budget | None = None

    @classmethod
    def read(cls, path: Path) -> Tuned:
        require(path.is_file(), f"--settings {path} is no file. Give the one that `tune` wrote.")
        require(path.stat().st_size <= _MAX_BYTES, f"--settings {path} is over 1 MB: is it YAML?")
        try:
            with path.open("rb") as file:
                content: Any = OmegaConf.to_container(OmegaConf.load(file))
            require(isinstance(content, dict), "it must start with `methods:`")
            return options.build(cls, {str(name): item for name, item in content.items()}, "")
        except (yaml.YAMLError, OmegaConfBaseException, InputError, OSError) as error:
            raise InputError(f"--settings {path}: {' '.join(str(error).split())}") from None

    def text(self, comment: Sequence[str]) -> str:
        body = yaml.safe_dump({"budget": self.budget, "methods": self.methods}, sort_keys=False)
        return "".join(f"# {line}\n" for line in comment) + body

    def values(self) -> dict[str, list[Any]]:
        """As overrides."""
        return {
            f"methods.{method}.{name}": [value]
            for method, own in self.methods.items()
            for name, value in (own or {}).items()
        }

    def require_budget(self, budgets: Sequence[str]) -> None:
        require(
            self.budget is None or set(budgets) == {self.budget},
            f"--settings were tuned at budget={self.budget}, and would not suit another. Sweep at "
            "that budget, or tune again.",
        )
