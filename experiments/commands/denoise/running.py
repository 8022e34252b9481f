"""Running a task so that it can be interrupted, and so that no result appears unfinished."""

import shutil
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import track

from frequencyct import calls, keys
from frequencyct.denoiser import Denoiser, Fitted
from frequencyct.errors import Declined, InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.commands.denoise.task import Task, Volume
from frequencyct.experiments.datasets.selection import adjacent
from frequencyct.experiments.run import resources
from frequencyct.experiments.store.store import Shelf, write_atomically
from frequencyct.scan import Scan
from frequencyct.scan_set import ScanSet, scan_alone
from frequencyct.stacks import Stack


class Failed(Exception):
    """The method raised."""


def run(task: Task, method: Denoiser, recipe: str, target: Path, overwrite: bool) -> None:
    """Finished slices wait in a hidden folder beside ``target`` until every file is written."""
    resources.keep_freed_memory()
    work = target.absolute().parent / f".{target.absolute().name}.unfinished"
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in task.sources]
    key = keys.digest(recipe, stamps, [one.target.name for one in task.outputs])
    moving = work / f"{key}.moving"  # From then on, the targets are this run's own.
    _check_targets(task, overwrite or moving.exists())
    shelf = Shelf(work)

    def place(v: int, index: int) -> str:
        return keys.digest(key, v, index)

    every = [
        (v, k) for v, volume in enumerate(task.volumes) for k in range(len(volume.positions_mm))
    ]
    left = [one for one in every if shelf.record(place(*one))["status"] != "ok"]
    console.err.print(
        f"{method.name} on {console.counted(len(every), 'slice')}, {len(left):,} to run."
    )
    fitted = lru_cache(maxsize=1)(lambda v: _fit(method, task.volumes[v], keys.digest(recipe, v)))
    for v, index in track(
        left, "", console=console.err, transient=True, disable=not console.err.is_terminal
    ):
        scan = _scan(task.volumes[v], index, "stack" in method.needs)
        try:
            shared, rng = fitted(v), calls.seed_everything(keys.digest(recipe, v, index))
            results = _denoised(
                shared or method.fit(scan_alone(scan), rng), scan, rng, task.sinograms
            )
        except (Declined, InputError):
            raise
        except Exception as error:
            raise Failed(f"{type(error).__name__}: {error}") from error
        shelf.write(place(v, index), {"status": "ok"}, {}, **results)
    staged = [work / f"{k}-{one.target.name[-40:]}" for k, one in enumerate(task.outputs)]
    for output, path in zip(task.outputs, staged, strict=True):
        output.write(path, lambda v, index, name: shelf.array(place(v, index), name))
    _check_targets(task, overwrite or moving.exists())
    write_atomically(moving, b"")
    for output, path in zip(task.outputs, staged, strict=True):
        output.target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, output.target)
    shutil.rmtree(work)


def _check_targets(task: Task, overwrite: bool) -> None:
    targets, sources = [one.target for one in task.outputs], {one.resolve() for one in task.sources}
    require(len({one.resolve() for one in targets}) == len(targets), "two results have one name")
    for target in targets:
        require(
            target.resolve() not in sources, f"{target} is the input itself. Give another name."
        )
        require(not target.is_dir(), f"{target} is a folder. Give a file's name.")
        require(
            overwrite or not target.exists(),
            f"{target} exists. Give another name, or --overwrite.",
        )


def _fit(method: Denoiser, volume: Volume, key: str) -> Fitted | None:
    """A method that learns from many scans has only this volume's."""
    count = len(volume.positions_mm)
    if method.fit_scope == "scan" or count == 1:
        return None
    stacks = bool({"stack", "training-stack"} & set(method.needs))
    scans = ScanSet(lru_cache(maxsize=16)(lambda index: _scan(volume, index, stacks)), range(count))
    return method.fit(scans, calls.seed_everything(key))


def _scan(volume: Volume, index: int, stacked: bool) -> Scan:
    scan, at = volume.scan(index), volume.positions_mm
    near = adjacent(at, index, range(len(at)))
    if stacked and len(near) > 1 and not scan.phase:
        offsets = tuple(at[other] - at[index] for other in near)
        scan.stack = Stack(ScanSet(cache(volume.scan), near), near.index(index), offsets)
    return scan


def _denoised(
    fitted: Fitted, scan: Scan, rng: torch.Generator, sinogram: bool
) -> dict[str, np.ndarray]:
    """A method's projections are those from whose plain reconstruction it takes its result."""
    last: Sequence[Any] = (None, None)
    reconstruct = scan.reconstruct

    def noting(rays: torch.Tensor, *others: Any, **named: Any) -> torch.Tensor:
        nonlocal last
        image = reconstruct(rays, *others, **named)
        last = image, rays
        return image

    if sinogram:
        scan.reconstruct = noting  # type: ignore[method-assign, assignment]
    result = fitted.denoise(scan, rng)
    results = {"image": calls.checked_array(result, scan.geometry.shape, "denoise")}
    if sinogram:
        if result is not last[0]:
            raise Declined("it denoises images, so it has no projections to save. Try zsn2n")
        results["sinogram"] = calls.checked_array(last[1], scan.geometry.sinogram_shape, "denoise")
    return results
