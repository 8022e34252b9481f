"""What a sweep asks of SLURM, besides submitting."""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Collection

from frequencyct.errors import require
from frequencyct.experiments.store.store import Store

_POLL_SECONDS = 1, 30  # At first, and at most: a busy controller is not to be asked often.


def require_installed() -> None:
    require(
        all(map(shutil.which, ("sbatch", "squeue", "srun"))),
        "this machine has no sbatch. Run it on the cluster's login node, or use "
        "hydra/launcher=joblib.",
    )


def has_gpus(partition: str | None) -> bool:
    """Whether that partition, or the default one, has any. Raises if there is no such."""
    listing = _ask("sinfo", "--all", "--noheader", "--format=%P %G")
    require(listing, "SLURM does not answer: try `sinfo`")
    rows = [line.split(" ", 1) for line in str(listing).splitlines()]
    names = {name.rstrip("*") for name, _ in rows}
    for one in partition.split(",") if partition else ():
        require(one in names, f"SLURM has no partition {one!r}. It has {', '.join(sorted(names))}.")
    wanted = partition.split(",") if partition else [n[:-1] for n, _ in rows if n.endswith("*")]
    return any("gpu" in resources for name, resources in rows if name.rstrip("*") in wanted)


def array_limit() -> int:
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config") or "", re.M)
    return max(int(found[1]), 1) if found else 1000


def queued(arrays: Collection[str]) -> list[str]:
    """Those that still wait or run. While SLURM does not answer, that is all of them."""
    listing = _ask("squeue", "--me", "--all", "--noheader", "--format=%F")
    return [one for one in arrays if listing is None or one in listing.split()]


def still_queued(store: Store) -> list[str]:
    """The arrays of this store's launches that have not ended."""
    arrays = [json.loads(file.read_bytes()) for file in store.root.glob("launches/*/array.json")]
    return queued(sorted(arrays)) if arrays and shutil.which("squeue") else []


def wait(arrays: Collection[str]) -> None:
    """By squeue, which needs no accounting, and which keeps a job that is requeued."""
    start = time.monotonic()
    while queued(arrays):
        low, high = _POLL_SECONDS
        time.sleep(min(max((time.monotonic() - start) / 20, low), high))


def cancel(arrays: Collection[str]) -> None:
    if arrays:
        _ask("scancel", *arrays)


def _ask(*command: str) -> str | None:
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return None if done.returncode else done.stdout
