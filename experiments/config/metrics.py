"""The options ``metrics=`` and ``metrics.NAME.FIELD=``, which `sweep` and `report` both take."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments.config import overrides
from frequencyct.metrics import Scores

# The other columns of metrics.csv and of the tables' CSV files.
_TAKEN = """dataset patient slice dose method variant seed status seconds budget photons geometry
protocol device series split origin electronic_variance projector noise trained_on memory_mb change
reason cell fit_scope fit_seconds own_memory_mb parameters hardware fit_hardware first noise_model
fit_slices slice_index condition variant_index blank slices patients seeds"""


def is_option(name: str) -> bool:
    return bool(re.fullmatch(r"metrics(\.[^.]+\.\w+)?", name))


def chosen(
    values: Mapping[str, list[Any]], default: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each chosen metric's options, by its name. ``a,b`` and ``[a,b]`` both list metrics."""
    given = values.get("metrics", default or Scores._fields)
    names = [str(name) for item in given for name in (item if isinstance(item, list) else [item])]
    require(names, "metrics is empty. Name some, or leave it out.")
    for name in set(names) & set(_TAKEN.split()):
        raise InputError(f"metrics.csv already has a column {name}. Give the metric another name.")
    for option in filter(is_option, values.keys() - {"metrics"}):
        options.require_known("metric among those chosen", option.split(".")[1], names)
    return {
        name: overrides.single(overrides.under(dict(values), f"metrics.{name}")) for name in names
    }
