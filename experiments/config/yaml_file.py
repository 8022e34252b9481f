"""The YAML files that users type.

YAML's own types would read the patient 007 as 7, and leave 5e5 as text. So values are typed as
overrides are, and names are not typed at all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from frequencyct.errors import InputError, require
from frequencyct.experiments.config import overrides

_MAX_BYTES = 2**20
_MAX_NODES = 100_000  # Aliases can make a small file huge.


class Bare(str):
    """A scalar without quotes."""


@contextmanager
def opened(path: Path, option: str) -> Iterator[dict[str, Any]]:
    """The file's mapping, all as text. Any `InputError` in the block is put down to the file."""
    require(path.is_file(), f"{option} {path} is no file")
    require(path.stat().st_size <= _MAX_BYTES, f"{option} {path} is over 1 MB: is it YAML?")
    try:
        with path.open("rb") as file:
            node = yaml.compose(file, yaml.BaseLoader)
        require(node, "it is empty")
        yield as_mapping(_tree(node, iter(range(_MAX_NODES))), "the file")
    except RecursionError:
        raise InputError(f"{option} {path} is nested too deeply, or holds itself") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{option} {path}: {error.reason}. Save it as UTF-8 text.") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{option} {path}: {' '.join(str(error).split())}") from None


def typed(item: Any) -> Any:
    if isinstance(item, list):
        return [typed(one) for one in item]
    if isinstance(item, dict):
        return {key: typed(one) for key, one in item.items()}
    if not isinstance(item, Bare):
        return item
    if item in ("", "~"):
        return None
    try:
        (values,) = overrides.parse([f"value={item}"]).values()
    except InputError:  # Text that an override would need quotes for.
        return str(item)
    return values[0] if len(values) == 1 else values


def as_mapping(item: Any, what: str) -> dict[str, Any]:
    require(
        isinstance(item, dict) or item == "",
        f"{what} must hold lines such as `name: value`, with a space after the colon",
    )
    return dict(item)


def as_text(item: Any, what: str) -> str:
    require(isinstance(item, str), f"{what} must be text")
    return str(item)


def _tree(node: Any, budget: Iterator[int]) -> Any:
    require(next(budget, None) is not None, f"it holds over {_MAX_NODES:,} values")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else Bare(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_tree(item, budget) for item in node.value]
    found: dict[str, Any] = {}
    for key, item in node.value:
        line = f"line {key.start_mark.line + 1}"
        require(isinstance(key.value, str), f"{line}: a name must be text")
        require(key.value not in found, f"{line}: {key.value} is given twice. Keep one.")
        found[key.value] = _tree(item, budget)
    merged = found.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        found = as_mapping(other, "<<") | found
    return found
