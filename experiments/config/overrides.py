"""Hydra overrides as lists of values, one list an option."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException

from frequencyct.errors import InputError, require

CONFIG_MODULE = "frequencyct.experiments.config.conf"
MAX_CELLS = 1_000_000

_OF_DATASET = r"(dataset|datasets\.[^.]+)\."
_NAME_LISTS = re.compile(rf"{_OF_DATASET}\w*patients|figure\.methods")
_NAMES = re.compile(rf"{_OF_DATASET}kernel|figure\.(patient|dataset)|dataset|against|table")


def is_for_hydra(override: str) -> bool:
    """Whether it sets one of Hydra's own options, such as the launcher."""
    return override.lstrip("+~").startswith(("hydra.", "hydra/"))


def takes_names(option: str) -> bool:
    """Whether its values are text, even where they look like numbers, as patients' IDs do."""
    return bool(_NAME_LISTS.fullmatch(option) or _NAMES.fullmatch(option))


def parse(overrides: Iterable[str]) -> dict[str, list[Any]]:
    """Each option's values. A comma or ``range()`` gives several, and a later override wins."""
    parser, values = OverridesParser.create(), {}
    for text in overrides:
        remedy = (
            "Write option=value, or option=a,b to sweep, with no spaces. Folders go after --data."
        )
        option, _, given = text.lstrip("+").partition("=")
        if takes_names(option) and given != "null":
            names = _names(given)
            require(names, f"cannot read the override {text!r}. {remedy}")
            values[option] = [names] if _NAME_LISTS.fullmatch(option) else names
            continue
        try:
            override = parser.parse_overrides([text])[0]
        except HydraException:
            raise InputError(f"cannot read the override {text!r}. {remedy}") from None
        require(not override.is_delete(), f"{text!r}: an option cannot be deleted. {remedy}")
        if override.is_choice_sweep() or override.is_range_sweep():
            require("glob(" not in text, f"{text!r}: list the values. {remedy}")
            found = [_plain(item) for item in islice(override.sweep_iterator(), MAX_CELLS + 1)]
        else:
            require(not override.is_sweep_override(), f"{text!r}: list the values. {remedy}")
            found = [override.value()]
        require(found and found != [""], f"{text!r} has no value. {remedy}")
        values[override.key_or_group] = found
    return values


def single(values: dict[str, list[Any]]) -> dict[str, Any]:
    """Each option's only value. An option with several raises `InputError`."""
    for name, found in values.items():
        require(len(found) == 1, f"{name} takes one value. Run the command once for each.")
    return {name: found[0] for name, found in values.items()}


def under(values: dict[str, list[Any]], group: str) -> dict[str, list[Any]]:
    """The options in a group such as ``simulation``, without its name."""
    split = ((name.rpartition("."), found) for name, found in values.items())
    return {name: found for (head, _, name), found in split if head == group}


def spell(value: Any) -> str:
    """A value as an override would give it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def spell_all(values: dict[str, Any]) -> str:
    """Options as ``name=value``, with spaces between them."""
    return " ".join(f"{name}={spell(value)}" for name, value in values.items())


def _names(text: str) -> list[str]:
    """``a,b`` or ``[a,b]``, with either kind of quotes. It is empty if that cannot be read."""
    try:
        names = yaml.load(text if text.startswith("[") else f"[{text}]", yaml.BaseLoader)
    except yaml.YAMLError:
        return []
    return list(names) if all(isinstance(name, str) for name in names) else []


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value
