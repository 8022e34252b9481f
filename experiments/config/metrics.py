"""The options ``metrics=`` and ``metrics.NAME.FIELD=``, which `sweep` and `report` both take."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from frequencyct import options
from frequencyct.errors import require
from frequencyct.experiments.config import overrides
from frequencyct.metrics import Scores


def is_option(name: str) -> bool:
    return bool(re.fullmatch(r"metrics(\.[^.]+\.\w+)?", name))


def chosen(
    values: Mapping[str, list[Any]], default: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each chosen metric's options, by its name. ``a,b`` and ``[a,b]`` both list metrics."""
    given = values.get("metrics", default or Scores._fields)
    names = [str(name) for item in given for name in (item if isinstance(item, list) else [item])]
    require(names, "metrics is empty. Name some, or leave it out.")
    for option in filter(is_option, values.keys() - {"metrics"}):
        options.require_known("metric among those chosen", option.split(".")[1], names)
    return {
        name: overrides.single(overrides.under(dict(values), f"metrics.{name}")) for name in names
    }
