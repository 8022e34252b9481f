"""Reading and writing the YAML files that users type.

YAML's own types, and OmegaConf's, would read the patient 007 as the number 7. So a file is read as
text. Values are then typed as overrides are, and names are not typed at all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from frequencyct.errors import InputError, require
from frequencyct.experiments.config import overrides

_MAX_BYTES = 2**20
MAX_VALUES = 100_000  # Aliases and interpolations can make a small file huge.


class Text(str):
    """A value as it was written. It knows whether it had quotes, and the folder of its file."""

    quoted: bool
    folder: Path

    def __new__(cls, value: str, folder: Path = Path(), quoted: bool = False) -> "Text":
        text = super().__new__(cls, value)
        text.folder, text.quoted = folder, quoted
        return text

    __repr__ = str.__str__  # So that a list that is interpolated into text reads [0.25, 0.1].


@contextmanager
def opened(path: Path, option: str) -> Iterator[dict[str, Any]]:
    """The file's mapping, with `Text` values. An `InputError` in the block gets the file's name."""
    require(path.is_file(), f"{option} {path} is no file")
    require(path.stat().st_size <= _MAX_BYTES, f"{option} {path} is over 1 MB: is it YAML?")
    try:
        with path.open("rb") as file:
            node = yaml.compose(file, yaml.BaseLoader)
        require(node, "it is empty")
        yield as_mapping(_tree(node, path.parent, iter(range(MAX_VALUES))), "the file")
    except RecursionError:
        raise InputError(f"{option} {path} is nested too deeply, or holds itself") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{option} {path}: {error.reason}. Save it as UTF-8 text.") from None
    except (yaml.YAMLError, InputError) as error:
        cause = " ".join(str(error).split())
        if "flow" in cause and "but got '{'" in cause:
            cause += '. Inside [...] or {...}, put an interpolation in quotes: ["${dose}", 1].'
        raise InputError(f"{option} {path}: {cause}") from None


def typed(item: Any) -> Any:
    """``item`` with each `Text` read as the same words would be on the command line."""
    if isinstance(item, list):
        return [typed(entry) for entry in item]
    if isinstance(item, dict):
        return {key: typed(entry) for key, entry in item.items()}
    if not isinstance(item, Text):
        return item
    if item.quoted:
        return str(item)
    if item in ("", "~"):
        return None
    try:
        (values,) = overrides.parse([f"value={item}"]).values()
    except InputError:  # Text that an override would need quotes for.
        return str(item)
    return values[0] if len(values) == 1 else values


def dump(content: dict[str, Any]) -> str:
    """YAML that `opened` and `typed` read back as ``content``."""
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def as_mapping(item: Any, what: str) -> dict[str, Any]:
    """``item`` as a dictionary. An empty value is an empty one."""
    require(
        isinstance(item, dict) or item == "",
        f"{what} must hold lines such as `name: value`, with a space after the colon",
    )
    return dict(item)


def as_text(item: Any, what: str) -> str:
    """``item`` as a string, even if it looks like a number."""
    require(isinstance(item, str), f"{what} must be text")
    return str(item)


def _tree(node: Any, folder: Path, budget: Iterator[int]) -> Any:
    require(next(budget, None) is not None, f"it holds over {MAX_VALUES:,} values")
    if isinstance(node, yaml.ScalarNode):
        return Text(node.value, folder, quoted=bool(node.style))
    if isinstance(node, yaml.SequenceNode):
        return [_tree(item, folder, budget) for item in node.value]
    found: dict[str, Any] = {}
    for key, item in node.value:
        line = f"line {key.start_mark.line + 1}"
        require(isinstance(key.value, str), f"{line}: a name must be text")
        require(key.value not in found, f"{line}: {key.value} is given twice. Keep one.")
        found[key.value] = _tree(item, folder, budget)
    merged = found.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        found = as_mapping(other, "<<") | found
    return found


class _Dumper(yaml.SafeDumper):
    """It quotes text that would be typed, such as 1e5, and puts a list of values on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        node: Any = super().represent_data(data)
        if isinstance(data, str) and typed(Text(data)) != data:
            node.style = "'"
        if isinstance(data, list | tuple):
            node.flow_style = not any(isinstance(item, dict) for item in data)
        return node
