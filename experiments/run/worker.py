"""Running fits and cells: scans in, a stored model or image and its record out."""

import errno
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from frequencyct import calls, file_reads, keys, options
from frequencyct.denoiser import Denoiser
from frequencyct.errors import Declined, one_line
from frequencyct.experiments import devices
from frequencyct.experiments.planning.plugins import planned_metric
from frequencyct.experiments.run import resources
from frequencyct.experiments.store import signing
from frequencyct.experiments.store.files import write_atomically
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan, PlannedNoise, Variant
from frequencyct.experiments.store.plugin_files import PluginFiles
from frequencyct.experiments.store.scans import Curves, Scans
from frequencyct.experiments.store.scores import scores_of
from frequencyct.experiments.store.store import Record, Store
from frequencyct.metrics.reference import STANDARD
from frequencyct.noise_model import NoiseModel
from frequencyct.registry import METHOD, NOISE_MODEL, Kind, Registry
from frequencyct.sources import code_key
from frequencyct.training.checkpoints import State, resumable

Outcome = tuple[Record, Curves, dict[str, Any]]
"""What goes in the record, the curves, and the arrays."""

_NEEDS = {"cpu", "stack", "training-stack"}
_OF_FIT = ("seconds", "own_memory_mb", "parameters", "hardware", "slices")


class Worker:
    """With ``debug``, a method's exception is raised instead of recorded.

    Args:
        homes: The module of each plugin that is loaded from a copy of its code, by ``GROUP.NAME``.
        sharing: The workers on its GPU.
    """

    def __init__(
        self,
        store: Store,
        plan: Plan,
        registry: Registry,
        device: str,
        homes: Mapping[str, str] | None = None,
        sharing: int = 1,
        debug: bool = False,
    ) -> None:
        self.store, self.plan, self.registry, self.debug = store, plan, registry, debug
        self.homes, self.sharing, self.device = homes or {}, sharing, devices.choose_device(device)
        self.versions, self._warm = devices.versions(), set[str]()
        self.scans = Scans(store, plan, self._noise_model)
        self._files: Callable[[type], PluginFiles] = cache(partial(PluginFiles, store.root))
        self._metrics = {planned_metric(metric).key: metric for metric in STANDARD}
        if self.device.index is not None:
            torch.cuda.set_device(self.device)
        resources.warm_up(self.device)

    def run(self, job: Job) -> bool:
        """Run it, if the store lacks it. Returns whether it has not failed.

        Raises if the store cannot be written to.
        """
        records = self.store.records(job)
        if records.record(job.key)["status"] == "missing":
            self._run(job)
        return bool(records.record(job.key)["status"] != "failed")

    def _run(self, job: Job) -> None:
        variant, records = self.plan.variants[job.variant], self.store.records(job)
        record: Record = {
            "method": variant.method,
            "fields": variant.fields,
            "noise": variant.noise,
            "code": variant.code,
            "files": variant.files,
            "versions": self.versions,
            "threads": torch.get_num_threads(),
        }
        if isinstance(job, Cell):
            record["scan"] = self.plan.scans[job.scan].key
            if job.fit is not None:
                fit = self.store.fits.record(self.plan.fits[job.fit].key)
                if fit["status"] != "ok":
                    reason = f"its fit: {fit.get('reason', 'it did not finish')}"
                    status = "skipped" if fit["status"] == "skipped" else "failed"
                    records.fail(job.key, record | {"status": status, "reason": reason})
                    return
                record["fit"] = self.plan.fits[job.fit].key
                record |= {f"fit_{name}": fit[name] for name in _OF_FIT if name in fit}
        try:
            method = self._method(variant)
            self._guard_references(job)
            device = torch.device("cpu") if "cpu" in method.needs else self.device
            outcome, curves, arrays = (
                self._denoise(job, method, device)
                if isinstance(job, Cell)
                else self._fit(job, method, device)
            )
        except Declined as reason:
            records.fail(job.key, record | {"status": "skipped", "reason": one_line(str(reason))})
        except (Exception, SystemExit) as error:
            if self.debug or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            trace = traceback.format_exc()
            records.fail(
                job.key, record | {"status": "failed", "reason": one_line(error), "trace": trace}
            )
        else:
            record |= {
                "status": "ok",
                "device": devices.device_name(device),
                "hardware": devices.hardware(device, self.sharing),
                "first": variant.method not in self._warm,
            }
            self._warm.add(variant.method)
            records.write(job.key, record | outcome, curves, **arrays)
            records.checkpoint(job.key).unlink(missing_ok=True)

    def _fit(self, fit: Fit, method: Denoiser, device: torch.device) -> Outcome:
        (scans, curves), cost = self.scans.for_fit(fit, device), resources.Cost()
        seed = keys.digest([self.plan.scans[k].key for k in fit.scans])
        with self._reading(method, fit):
            around = partial(self._measured, fit, device, cost, scans.seen)
            fitted = calls.fit(method, scans, seed, around)
        model = np.frombuffer(signing.signed(fit.key, calls.pickled(fitted)), np.uint8)
        return vars(cost) | {"slices": len(scans.seen)}, curves, {"model": model}

    def _denoise(self, cell: Cell, method: Denoiser, device: torch.device) -> Outcome:
        planned, variant = self.plan.scans[cell.scan], self.plan.variants[cell.variant]
        noisy, model, cost = self.scans.noisy(cell.scan), None, resources.Cost()
        before = noisy.image.numpy()
        if cell.fit is not None and not (
            model := self.store.fits.model(self.plan.fits[cell.fit].key)
        ):
            raise RuntimeError("its fit is damaged, or is another user's. Run the sweep again.")
        scan = self.scans.fresh(cell.scan, variant, device)
        with self._reading(method, cell):
            fitted = calls.unpickled(model, device) if model else None
            around = partial(self._measured, cell, device, cost, set())
            image = calls.denoise(method, scan, planned.key, fitted, around, before)
        outcome: Record = {"sinogram": keys.digest(noisy.given.numpy())}
        outcome |= vars(cost) if method.timed else {}
        if self.scans.acquisition(cell.scan).has_reference:
            protocol = self.plan.protocol
            reference = self.scans.reference(cell.scan, protocol)
            outcome["change"] = float(
                np.std(image - before) / max(np.std(before - reference), 1e-6)
            )
            outcome["scores"] = {protocol: scores_of(self._metrics, image, reference, protocol)}
        return outcome, scan.curves, {"image": image}

    def _reading(self, method: Denoiser, job: Job) -> AbstractContextManager[None]:
        return self._files(type(method)).noting(method, self.plan.variants[job.variant].files)

    @contextmanager
    def _measured(
        self,
        job: Job,
        device: torch.device,
        cost: resources.Cost,
        seen: set[int],
        rng: torch.Generator,
    ) -> Iterator[None]:
        """Training in the block is saved at times, and goes on from an earlier try.

        Its ``cost`` is with that try's time, and without the simulation of the scans that it asks
        for. ``seen`` gains the scans that the earlier try saw.
        """
        path, states, earlier = (
            self.store.records(job).checkpoint(job.key).absolute(),
            list[State](),
            0.0,
        )
        order = job.scans if isinstance(job, Fit) else []  # Another plan has other indices.
        with file_reads.paused(), suppress(FileNotFoundError):
            if saved := signing.verified(job.key, path.read_bytes()):
                states, earlier, places = calls.unpickled(saved, "cpu")
                seen.update(order[place] for place in places)
        simulated, start = self.scans.seconds, time.perf_counter()

        def write(states: list[State]) -> None:
            seconds = earlier + time.perf_counter() - start - (self.scans.seconds - simulated)
            places = [place for place, scan in enumerate(order) if scan in seen]
            with file_reads.paused():
                write_atomically(
                    path, signing.signed(job.key, calls.pickled((states, seconds, places)))
                )

        with resources.measured(device, cost), resumable(states, write, rng):
            yield
        cost.seconds += earlier - (self.scans.seconds - simulated)
        cost.resumed = earlier > 0

    def _guard_references(self, job: Job) -> None:
        """A stored fit may be from a sweep that scored other slices, so cells are checked too."""
        plan, variant = self.plan, self.plan.variants[job.variant]
        if variant.trained_on != "clean-pairs" or variant.fit_scope == "scan":
            return
        fit = job if isinstance(job, Fit) else None if job.fit is None else plan.fits[job.fit]
        if fit is None or any(plan.scans[scan].slice in plan.scored for scan in fit.scans):
            raise Declined("it is trained on clean scans of other patients, and there are none")

    def _method(self, variant: Variant) -> Denoiser:
        """A new instance for each job, so that none carries state into the next."""
        copied = self._load(METHOD, variant.method)
        method = self.registry.create(variant.method, variant.budget, variant.overrides)
        code = variant.code if copied else code_key(type(method))
        if keys.digest(code, options.fields_of(method)) != keys.digest(
            variant.code, variant.fields
        ):
            raise RuntimeError("the method's files changed after the sweep was planned")
        if unmet := set(method.needs) - _NEEDS:
            raise Declined(f"it needs {', '.join(sorted(unmet))}, which a sweep cannot give")
        return method

    @contextmanager
    def _noise_model(self, planned: PlannedNoise) -> Iterator[NoiseModel]:
        try:
            self._load(NOISE_MODEL, planned.name)
            model = self.registry.build(NOISE_MODEL, planned.name, planned.overrides)
            with self._files(type(model)).noting(model, planned.files):
                yield model
        except (Exception, SystemExit) as error:
            if isinstance(error, Declined | OSError) and not isinstance(error, FileNotFoundError):
                raise
            raise NoiseModelError(f"{planned.name} failed with {one_line(error)}") from error

    def _load(self, kind: Kind, name: str) -> bool:
        """Import a plugin from the launch's copy of its code. Returns whether there is one."""
        home = self.homes.get(f"{kind.group}.{name}")
        if home and name not in self.registry.classes(kind):
            self.registry.add_module(home)
        return bool(home)


class NoiseModelError(RuntimeError):
    """A cell failed through its scan's noise model, and not through its method."""
