"""Running a workload so that it can be interrupted, and so that no result appears unfinished."""

import shutil
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from frequencyct import calls, file_reads, keys
from frequencyct.denoiser import Denoiser, Fitted
from frequencyct.errors import Declined, InputError, one_line, require
from frequencyct.experiments import console
from frequencyct.experiments.commands.denoise.workload import Volume, Workload
from frequencyct.experiments.run import resources
from frequencyct.experiments.store.files import write_atomically
from frequencyct.experiments.store.picks import adjacent
from frequencyct.experiments.store.plugin_files import PluginFiles
from frequencyct.experiments.store.store import Records
from frequencyct.scan import Scan
from frequencyct.scan_set import ScanSet
from frequencyct.stacks import Stack


class Failed(Exception):
    """The method raised an exception."""


def run(
    workload: Workload, method: Denoiser, recipe: str, seed: int, target: Path, overwrite: bool
) -> None:
    """Denoise every slice, and write the outputs.

    Finished slices wait in a hidden folder beside ``target`` until every file is written. A later
    run reuses them only if ``recipe`` and the contents of every source are the same.
    """
    resources.keep_freed_memory()
    work = target.absolute().parent / f".{target.absolute().name}.unfinished"
    files = PluginFiles(work, type(method))
    version = files.version()
    key = keys.digest(
        recipe, version, workload.sources, [output.target.name for output in workload.outputs]
    )
    moving = work / f"{key}.moving"  # From then on, the targets are this run's own.
    _check_targets(workload, overwrite or moving.exists())
    records = Records(work)

    def place(v: int, index: int) -> str:
        return keys.digest(key, v, index)

    every = [
        (v, k) for v, volume in enumerate(workload.volumes) for k in range(len(volume.positions_mm))
    ]
    left = [(v, k) for v, k in every if records.record(place(v, k))["status"] != "ok"]
    console.err.print(
        f"{method.name} on {console.counted(len(every), 'slice')}, {len(left):,} to run."
    )
    fitted = lru_cache(maxsize=1)(lambda v: _fit(method, workload.volumes[v], keys.digest(seed, v)))
    for v, index in console.tracked(left):
        scan = _scan(workload.volumes[v], index, "stack" in method.needs)
        try:
            with files.noting(method, version):
                call = partial(calls.denoise, method, scan, keys.digest(seed, v, index), fitted(v))
                results = _with_sinogram(call, scan) if workload.sinograms else {"image": call()}
        except (Declined, InputError):
            raise
        except Exception as error:
            raise Failed(one_line(error)) from error
        records.write(place(v, index), {"status": "ok"}, {}, **results)
    staged = [work / f"{k}-{output.target.name[-40:]}" for k, output in enumerate(workload.outputs)]
    for output, path in zip(workload.outputs, staged, strict=True):
        output.write(path, lambda v, index, name: records.array(place(v, index), name))
    _check_targets(workload, overwrite or moving.exists())
    write_atomically(moving, b"")
    for output, path in zip(workload.outputs, staged, strict=True):
        output.target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, output.target)
    shutil.rmtree(work)


def _check_targets(workload: Workload, overwrite: bool) -> None:
    targets = [output.target for output in workload.outputs]
    sources = set(map(Path.resolve, workload.sources))
    require(len(set(map(Path.resolve, targets))) == len(targets), "two results have one name")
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
    return calls.fit(method, scans, key)


def _scan(volume: Volume, index: int, stacked: bool) -> Scan:
    read = file_reads.paused()(volume.scan)  # A method asks for scans in the middle of its call.
    scan, at = read(index), volume.positions_mm
    near = adjacent(at, index, range(len(at)))
    if stacked and len(near) > 1 and scan.stack is None:
        offsets = tuple(at[other] - at[index] for other in near)
        scan.stack = Stack(ScanSet(cache(read), near), near.index(index), offsets)
    return scan


def _with_sinogram(call: Callable[[], np.ndarray], scan: Scan) -> dict[str, np.ndarray]:
    """The method's image, and the sinogram of which that image is the plain reconstruction."""
    last: list[torch.Tensor] = []
    reconstruct = scan.reconstruct

    def noting(rays: torch.Tensor, *others: Any, **named: Any) -> torch.Tensor:
        last[:] = reconstruct(rays, *others, **named), rays
        return last[0]

    scan.reconstruct = noting  # type: ignore[method-assign, assignment]
    image = call()
    if not (last and np.array_equal(image, last[0].detach().cpu().numpy())):
        raise Declined("it denoises images, so it has no projections to save. Try zsn2n")
    sinogram = calls.checked_array(last[1], scan.geometry.sinogram_shape, "denoise")
    return {"image": image, "sinogram": sinogram}
