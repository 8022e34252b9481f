"""The ways in which a SLURM job can ask for GPUs.

sbatch takes its options from the launcher's own, from ``additional_parameters``, from ``#SBATCH``
lines in ``setup``, and from ``SBATCH_*`` variables in the environment.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DIRECTIVE = re.compile(r"#SBATCH\s+(?:--([\w-]+)|-(\w))[=\s]*(\S*)")
_SHORT = {"G": "gpus", "C": "constraint", "p": "partition", "w": "nodelist"}
_COUNTS = re.compile(r"gpus(-per-(node|task|socket))?")
_RESOURCES = "gres", "tres-per-task"
_GPU_RESOURCE = re.compile(r"(gres[:/])?(gpu|mps|shard)\b")
_FOR_GPU_NODES = re.compile(r".*gpu.*|gres-flags|tres-bind|constraint|prefer|nodelist|partition")


def sbatch_options(options: dict[str, Any]) -> dict[str, str]:
    """What sbatch will be given, by the long names of its options."""
    directives = filter(None, map(_DIRECTIVE.match, options["setup"] or ()))
    given = [
        *options.items(),
        *options["additional_parameters"].items(),
        *((match[1] or match[2], match[3]) for match in directives),
        *((name, value) for name, value in os.environ.items() if name.startswith("SBATCH_")),
    ]
    return {_long(name): str(value) for name, value in given if value is not None}


def mention_gpus(given: dict[str, str]) -> bool:
    """Whether these options of sbatch give any count of GPUs, even 0, or any generic resource."""
    return "gres" in given or any(map(_COUNTS.fullmatch, given)) or ask_for_gpus(given)


def ask_for_gpus(given: dict[str, str]) -> bool:
    """Whether these options of sbatch get a job at least one GPU."""
    counts = [value for name, value in given.items() if _COUNTS.fullmatch(name)]
    resources = [entry for name in _RESOURCES for entry in given.get(name, "").split(",")]
    counts += filter(_GPU_RESOURCE.match, resources)
    return any(re.split("[:=]", count)[-1] != "0" for count in counts)


def without_gpus(options: dict[str, Any]) -> dict[str, Any]:
    """The launcher's options without those that ask for GPUs, or for the nodes that have them."""

    def kept(given: dict[str, Any]) -> dict[str, Any]:
        found = {name: _for_cpu(name, value) for name, value in given.items()}
        return {name: value for name, value in found.items() if value is not None}

    setup = [
        line
        for line in options["setup"] or ()
        if not (match := _DIRECTIVE.match(line))
        or _for_cpu(match[1] or match[2], match[3]) == match[3]
    ]
    return kept(options) | {
        "additional_parameters": kept(options["additional_parameters"]),
        "setup": setup or None,
    }


@contextmanager
def environment_without_gpus() -> Iterator[None]:
    """Hide the ``SBATCH_*`` variables that `without_gpus` would drop as options."""
    hidden = {
        name: os.environ.pop(name)
        for name, value in list(os.environ.items())
        if name.startswith("SBATCH_") and _for_cpu(name, value) != value
    }
    try:
        yield
    finally:
        os.environ.update(hidden)


def _for_cpu(name: str, value: Any) -> Any:
    """What is left of an option in a job that needs no GPU. Other resources, such as disk, stay."""
    if _long(name) in _RESOURCES and value:
        return ",".join(x for x in str(value).split(",") if not _GPU_RESOURCE.match(x)) or None
    return None if _FOR_GPU_NODES.fullmatch(_long(name)) else value


def _long(name: str) -> str:
    return _SHORT.get(name, name).removeprefix("SBATCH_").lower().replace("_", "-")
