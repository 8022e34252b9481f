"""What a sweep asks of SLURM, besides submitting."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Collection
from pathlib import Path

from frequencyct.errors import require
from frequencyct.experiments import console
from frequencyct.experiments.store.store import Store

_POLL_SECONDS = 1, 30  # At first, and at most: a busy controller is not to be asked often.


def require_installed() -> None:
    """Raise `InputError` unless this machine can submit jobs."""
    require(
        all(map(shutil.which, ("sbatch", "squeue", "srun"))),
        "this machine has no sbatch. Run it on the cluster's login node, or use "
        "hydra/launcher=joblib.",
    )


def has_gpus(partition: str | None) -> bool:
    """Whether that partition, or the default one, has GPUs. An unknown one raises `InputError`."""
    listing = _ask("sinfo", "--all", "--noheader", "--format=%P %G")
    require(listing, "SLURM does not answer: try `sinfo`")
    rows = [line.split(" ", 1) for line in str(listing).splitlines()]
    names = {name.rstrip("*") for name, _ in rows}
    wanted = partition.split(",") if partition else [n[:-1] for n, _ in rows if n.endswith("*")]
    known = ", ".join(sorted(names))
    for name in wanted:
        require(name in names, f"SLURM has no partition {name!r}. It has {known}.")
    return any("gpu" in resources for name, resources in rows if name.rstrip("*") in wanted)


def array_limit() -> int:
    """The most tasks that one array may have."""
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config") or "", re.M)
    return max(int(found[1]), 1) if found else 1000


def queued(arrays: Collection[str]) -> list[str]:
    """The arrays that still wait or run. While SLURM does not answer, that is all of them."""
    listing = _ask("squeue", "--me", "--all", "--noheader", "--format=%F")
    return [array for array in arrays if listing is None or array in listing.split()]


def still_queued(store: Store) -> list[str]:
    """The arrays of this store's launches that have not ended."""
    arrays = [json.loads(file.read_bytes()) for file in store.root.glob("launches/*/array.json")]
    return queued(sorted(arrays)) if arrays and shutil.which("squeue") else []


def stop_reasons(*folders: Path) -> list[str]:
    """One line for each cause that has stopped a task of these launches."""
    files = sorted(file for folder in folders for file in folder.glob("shard*.stopped"))
    causes = dict.fromkeys(console.one_line(file.read_text("utf-8")) for file in files)
    return [f"A task stopped early: {cause}" for cause in causes if cause]


def wait(arrays: Collection[str]) -> None:
    """Wait for the arrays to end. squeue needs no accounting, and lists requeued jobs too."""
    start = time.monotonic()
    while queued(arrays):
        low, high = _POLL_SECONDS
        time.sleep(min(max((time.monotonic() - start) / 20, low), high))


def cancel(arrays: Collection[str]) -> None:
    """End the arrays, whether they wait or run."""
    if arrays:
        _ask("scancel", *arrays)


def _ask(*command: str) -> str | None:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return None if done.returncode else done.stdout
