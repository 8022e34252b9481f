"""What experiment files share with Hydra's: a ``defaults`` list, and ``${...}`` interpolation.

OmegaConf merges and resolves. Hydra's own loader is not used, because it reads the patient 007 as
a number, takes only UTF-8, and forgets which file a path was written in.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from hydra.core.utils import setup_globals
from omegaconf import MISSING, DictConfig, ListConfig, OmegaConf
from omegaconf.errors import (
    ConfigTypeError,
    GrammarParseError,
    InterpolationKeyError,
    OmegaConfBaseException,
)

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config import overrides, yaml_file
from frequencyct.experiments.config.yaml_file import Text, as_text

BUILT_INS = {
    path.stem: path
    for path in (Path(str(files(overrides.CONFIG_MODULE))) / "experiment").glob("*.yaml")
}
"""The files of the built-in experiments, by name."""

GROUPS_WITH_VALUES = {name: f"{name}-options" for name in ("dataset", "metrics")}
"""Where ``dataset.*`` and ``metrics.*`` are kept, since those names can have a value too."""

_REFERENCE = re.compile(r"(?<!\\)(\$\{(?:oc\.select:)?\s*\.*)([\w-]+)(\.?)")
_REMEDIES = {
    InterpolationKeyError: " Set it in the file or on the command line.",
    GrammarParseError: r" Write ${name}, or \${ for the characters themselves.",
    ConfigTypeError: " A key has a list in one file and `name: value` lines in another.",
}


def layers(path: Path, content: dict[str, Any], chain: tuple[Path, ...] = ()) -> list[Any]:
    """The contents of a file and of those that it extends, in the order in which they are merged.

    A built-in experiment that a user's file extends stands there as its name.
    """
    chain, listed = (*chain, path.resolve()), content.pop("defaults", None) or []
    names = [_entry(item) for item in (listed if isinstance(listed, list) else [listed])]
    found: list[Any] = []
    for name in dict.fromkeys([*names, "_self_"]):
        place = path.parent / Path(name).expanduser()
        beside = [Path(f"{place}{end}") for end in (".yaml", ".yml", "")]
        base = next((file for file in beside if file.is_file()), None)
        if name == "_self_":
            found.append(nested(content))
        elif name in BUILT_INS and (not base or base.resolve() == chain[-1]):
            found.append(name)
        elif not base:
            unknown = options.unknown("built-in experiment", name, BUILT_INS)
            raise InputError(f"defaults: there is no file {place}, and it is an {unknown}")
        else:
            circle = " -> ".join(file.name for file in (*chain, base))
            require(
                base.resolve() not in chain,
                f"the files extend each other in a cycle: {circle}. Take one out of `defaults`.",
            )
            with yaml_file.opened(base, "its base") as base_content:
                found += layers(base, base_content, chain)
    return found


def _entry(item: Any) -> str:
    """``experiment: paper``, Hydra's way to choose from a group, is the same as ``paper``."""
    if isinstance(item, dict) and [key.split()[-1].lstrip("/") for key in item] == ["experiment"]:
        (item,) = item.values()
    require(
        isinstance(item, str),
        "defaults lists files and built-in experiments, as in [base, _self_]. "
        "Give hydra/launcher on the command line, and other options as keys of the file.",
    )
    return as_text(item, "defaults")


def nested(content: dict[str, Any]) -> dict[str, Any]:
    """``content`` with its dotted keys as nested mappings, so that both spellings are the same."""
    tree: dict[str, Any] = {}
    for names, value in _leaves(content, ()):
        groups = list(names[:-1])
        if (option := _option(names))[1:] and option[0] in GROUPS_WITH_VALUES:
            groups[-len(option) + 1] = GROUPS_WITH_VALUES[option[0]]
        twice, node = f"{'.'.join(names)} is given twice. Keep one.", tree
        for group in groups:
            node = node.setdefault(group, {})
            require(isinstance(node, dict), twice)
        require(names[-1] not in node, twice)
        node[names[-1]] = value
    return tree


def as_typed(text: str) -> str:
    """``text`` with each of the `GROUPS_WITH_VALUES` as users spell it."""
    for name, kept in GROUPS_WITH_VALUES.items():
        text = text.replace(kept, name)
    return text


def _leaves(content: dict[str, Any], above: tuple[str, ...]) -> Iterator[Any]:
    """Each value with the keys that lead to it. A dot is part of a variant's name."""
    for key, value in content.items():
        option = _option(above)
        whole = option[:1] == ("variants",) or option[:-2][:1] == ("methods",)
        names = (*above, *([key] if whole else key.split(".")))
        if isinstance(value, dict) and (value or names == ("dataset",)):
            yield from _leaves(value, names)
        else:
            yield names, _map_text(value, _with_kept_groups)


def _option(names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of these keys that name an option, and not its table."""
    return names[2:] if names[:1] == ("tables",) else names


def _with_kept_groups(text: Text) -> Text:
    def renamed(match: re.Match[str]) -> str:
        group = match[3] == "." and GROUPS_WITH_VALUES.get(match[2])
        return f"{match[1]}{group}." if group else match[0]

    return Text(_REFERENCE.sub(renamed, text), text.folder, text.quoted)


def merged(*trees: dict[str, Any]) -> dict[str, Any]:
    """Later trees on top of earlier ones. Mappings are merged, and lists are replaced."""
    if len(filled := list(filter(None, trees))) < 2:
        return dict(*filled)
    with _explained():
        found: Any = OmegaConf.to_container(_config(*filled))
    return dict(found)


def referenced(item: Any) -> set[str]:
    """The top-level keys that interpolations in ``item`` refer to."""
    return {match[2] for text in texts(item) for match in _REFERENCE.finditer(text)}


def escaped(text: str) -> str:
    """``text``, written so that it is not taken for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


class Resolver:
    """Fills in ``${...}`` from the merged ``trees``. Of ``given`` options, ``???`` is no error."""

    def __init__(self, *trees: dict[str, Any], given: Collection[str]) -> None:
        self._trees, self._given = list(trees), given
        self._config: DictConfig | None = None
        self._budget = iter(range(yaml_file.MAX_VALUES))

    def add(self, tree: dict[str, Any]) -> None:
        """Put ``tree`` on top, for the interpolations that are resolved from now on."""
        self._trees, self._config = [*self._trees, tree], None

    def resolve(self, written: Any, *keys: str) -> Any:
        """``written``, which stands under ``keys``, with its interpolations filled in."""
        if isinstance(written, dict):
            return {key: self.resolve(item, *keys, key) for key, item in written.items()}
        name = as_typed(".".join(keys))
        require(
            written != MISSING or name in self._given,
            f"{name} is ???, so it needs a value. Give one in the file or on the command line.",
        )
        source = next((text for text in texts(written) if "${" in text or text == MISSING), None)
        if source is None:
            return written
        with _explained():
            setup_globals()  # Hydra's ${now:...}
            self._config = node = self._config or _config(*self._trees)
            for key in keys:
                node = node[key]
            # "${dose}" needs its quotes inside [...], so they do not make it text.
            whole = re.fullmatch(r"\$\{[^}]*\}+", source)
            quoted = written is source and source.quoted and not whole
            return self._as_written(node, source.folder, quoted)

    def _as_written(self, value: Any, folder: Path, quoted: bool = False) -> Any:
        require(next(self._budget, None) is not None, "its interpolations make too many values")
        if isinstance(value, DictConfig | dict):
            return {key: self._as_written(value[key], folder) for key in value}
        if isinstance(value, ListConfig | list):
            return [self._as_written(item, folder) for item in value]
        return value if isinstance(value, Text) else Text(overrides.spell(value), folder, quoted)


def texts(item: Any) -> Iterator[Text]:
    """Every `Text` in a value, a list or a mapping."""
    if isinstance(item, Text):
        yield item
    elif isinstance(item, list | dict):
        for entry in item.values() if isinstance(item, dict) else item:
            yield from texts(entry)


def _map_text(item: Any, change: Any) -> Any:
    if isinstance(item, dict):
        return {key: _map_text(entry, change) for key, entry in item.items()}
    if isinstance(item, list):
        return [_map_text(entry, change) for entry in item]
    return change(item) if isinstance(item, Text) else item


def _config(*trees: dict[str, Any]) -> Any:
    # With allow_objects, OmegaConf hands a `Text` back as it is.
    return OmegaConf.merge(*(DictConfig(tree, flags={"allow_objects": True}) for tree in trees))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0].rpartition("interpolation: ")[2].strip('".')
        remedy = _REMEDIES.get(type(error), "")
        if "HydraConfig" in cause:
            cause = "${hydra:...} is not available here. The current folder is ${oc.env:PWD}"
        where = f"{error.full_key}: " if error.full_key else ""
        raise InputError(as_typed(f"{where}{cause}.{remedy}")) from None
