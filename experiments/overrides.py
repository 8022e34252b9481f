"""Hydra overrides as lists of values, one list an option."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from frequencyct.errors import InputError, require

CONFIG_MODULE = "frequencyct.experiments.conf"
MAX_CELLS = 1_000_000


def is_for_hydra(override: str) -> bool:
    return override.lstrip("+~").startswith(("hydra.", "hydra/"))


def parse(overrides: Iterable[str]) -> dict[str, list[Any]]:
    """Each option's values. A comma or ``range()`` gives several, and a later override wins."""
    parser, values = OverridesParser.create(), {}
    for text in overrides:
        mend = (
            "Write option=value, or option=a,b to sweep, with no spaces. Folders go after --data."
        )
        try:
            override = parser.parse_overrides([text])[0]
        except HydraException:
            raise InputError(f"cannot read the override {text!r}. {mend}") from None
        require(not override.is_delete(), f"{text!r}: an option cannot be deleted. {mend}")
        if override.is_choice_sweep() or override.is_range_sweep():
            require("glob(" not in text, f"{text!r}: list the values. {mend}")
            found = [_plain(item) for item in islice(override.sweep_iterator(), MAX_CELLS + 1)]
        else:
            require(not override.is_sweep_override(), f"{text!r}: list the values. {mend}")
            found = [override.value()]
        require(found and found != [""], f"{text!r} has no value. {mend}")
        values[override.key_or_group] = found
    return values


def single(values: dict[str, list[Any]]) -> dict[str, Any]:
    """For options that cannot be swept."""
    for name, found in values.items():
        require(len(found) == 1, f"{name} takes one value. Run the command once for each.")
    return {name: found[0] for name, found in values.items()}


def spell(value: Any) -> str:
    """A value as an override would give it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def spell_all(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={spell(value)}" for name, value in values.items())


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value
