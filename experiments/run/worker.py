"""Running fits and cells: scans in, a stored model or image and its record out."""

import errno
import io
import time
import traceback
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from frequencyct import calls, keys, options
from frequencyct.denoiser import Denoiser, Fitted
from frequencyct.errors import Declined
from frequencyct.experiments import devices
from frequencyct.experiments.run import resources
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan, Variant
from frequencyct.experiments.store.scans import Scans
from frequencyct.experiments.store.store import Record, Store, write_atomically
from frequencyct.metrics import score
from frequencyct.registry import Registry
from frequencyct.scan_set import scan_alone
from frequencyct.sources import code_key
from frequencyct.training.checkpoints import State, resumable

Outcome = tuple[Record, dict[str, list[float]], dict[str, Any]]
"""What goes in the record, the curves, and the arrays."""

_NEEDS = {"cpu", "stack", "training-stack"}
_OF_FIT = ("seconds", "own_memory_mb", "parameters", "hardware")


class Worker:
    """With ``debug``, a method's exception is raised instead of recorded.

    Args:
        homes: The module of each method that is loaded from a copy of its code.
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
        self.scans, self.versions, self._warm = Scans(store, plan), devices.versions(), set[str]()
        if self.device.index is not None:
            torch.cuda.set_device(self.device)
        resources.warm_up(self.device)

    def run(self, job: Job) -> bool:
        """Run it, if the store lacks it. Returns whether it has not failed.

        Raises if the store cannot be written to.
        """
        shelf = self.store.shelf(job)
        if shelf.record(job.key)["status"] == "missing":
            self._run(job)
        return bool(shelf.record(job.key)["status"] != "failed")

    def _run(self, job: Job) -> None:
        variant, shelf = self.plan.variants[job.variant], self.store.shelf(job)
        record: Record = {
            "method": variant.method,
            "fields": variant.fields,
            "noise": variant.noise,
            "code": variant.code,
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
                    shelf.fail(job.key, record | {"status": status, "reason": reason})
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
            shelf.fail(job.key, record | {"status": "skipped", "reason": str(reason)})
        except (Exception, SystemExit) as error:
            if self.debug or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            record |= {
                "reason": f"{type(error).__name__}: {error}",
                "trace": traceback.format_exc(),
            }
            shelf.fail(job.key, record | {"status": "failed"})
        else:
            record |= {
                "status": "ok",
                "device": devices.device_name(device),
                "hardware": devices.hardware(device, self.sharing),
                "first": variant.method not in self._warm,
            }
            self._warm.add(variant.method)
            shelf.write(job.key, record | outcome, curves, **arrays)
            shelf.checkpoint(job.key).unlink(missing_ok=True)

    def _fit(self, fit: Fit, method: Denoiser, device: torch.device) -> Outcome:
        scans, curves = self.scans.for_fit(fit, device)
        rng = calls.seed_everything(keys.digest([self.plan.scans[k].key for k in fit.scans]))
        with self._measured(fit, device, rng) as cost:
            fitted = method.fit(scans, rng)
        if not hasattr(fitted, "denoise"):
            raise TypeError(f"fit must return what denoises, not {type(fitted).__name__}")
        return vars(cost), curves, {"model": np.frombuffer(calls.pickled(fitted), np.uint8)}

    def _denoise(self, cell: Cell, method: Denoiser, device: torch.device) -> Outcome:
        planned, variant = self.plan.scans[cell.scan], self.plan.variants[cell.variant]
        noisy = self.scans.noisy(cell.scan)
        before = noisy.image.numpy()
        fitted: Fitted | None = None
        if cell.fit is not None:
            model = self.store.fits.array(self.plan.fits[cell.fit].key, "model")
            fitted = calls.unpickled(model.tobytes(), device)
        scan, rng = self.scans.fresh(cell.scan, variant, device), calls.seed_everything(planned.key)
        with self._measured(cell, device, rng) as cost:
            result = (method.fit(scan_alone(scan), rng) if fitted is None else fitted).denoise(
                scan, rng
            )
        image, protocol = (
            calls.checked_array(result, noisy.geometry.shape, "denoise"),
            self.plan.protocol,
        )
        outcome: Record = {"sinogram": keys.digest(noisy.given.numpy())}
        outcome |= vars(cost) if method.timed else {}
        if self.plan.conditions[planned.condition].dose != "measured":
            reference = self.scans.reference(planned, protocol)
            outcome["change"] = float(
                np.std(image - before) / max(np.std(before - reference), 1e-6)
            )
            outcome["scores"] = {protocol: score(image, reference, protocol)._asdict()}
        return outcome, scan.curves, {"image": image}

    @contextmanager
    def _measured(
        self, job: Job, device: torch.device, rng: torch.Generator
    ) -> Iterator[resources.Cost]:
        """Training in the block is saved at times, and goes on from an earlier try.

        Its time is with that try's, and without the simulation of the scans that it asks for.
        """
        path, states, earlier = self.store.shelf(job).checkpoint(job.key), list[State](), 0.0
        with suppress(FileNotFoundError):
            if zipfile.is_zipfile(io.BytesIO(saved := path.read_bytes())):  # Or it is cut short.
                states, earlier = calls.unpickled(saved, "cpu")
        simulated, start = self.scans.seconds, time.perf_counter()

        def write(states: list[State]) -> None:
            seconds = earlier + time.perf_counter() - start - (self.scans.seconds - simulated)
            write_atomically(path, calls.pickled((states, seconds)))

        with resources.measured(device) as cost, resumable(states, write, rng):
            yield cost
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
        if variant.method in self.homes and variant.method not in self.registry.methods:
            self.registry.add_module(self.homes[variant.method])
        method = self.registry.create(variant.method, variant.budget, variant.overrides)
        code = variant.code if variant.method in self.homes else code_key(type(method))
        if keys.digest(code, options.fields_of(method)) != keys.digest(
            variant.code, variant.fields
        ):
            raise RuntimeError("the method's files changed after the sweep was planned")
        if unmet := set(method.needs) - _NEEDS:
            raise Declined(f"it needs {', '.join(sorted(unmet))}, which a sweep cannot give")
        return method
