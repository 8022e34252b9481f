"""Running cells: a scan in, a stored image and its record out."""

import random
import traceback
from collections.abc import Sequence

import numpy as np
import torch

from frequencyct import keys, options
from frequencyct.denoiser import Denoiser
from frequencyct.errors import Declined
from frequencyct.experiments import measure
from frequencyct.experiments.plan import Cell, Plan, PlannedScan, Variant
from frequencyct.experiments.scans import Scans
from frequencyct.experiments.store import Array, Record, Store
from frequencyct.metrics import score
from frequencyct.registry import Registry
from frequencyct.scan import Scan
from frequencyct.sources import code_key


class Worker:
    """With ``debug``, a method's exception is raised instead of recorded."""

    def __init__(
        self, store: Store, plan: Plan, registry: Registry, device: str, debug: bool = False
    ) -> None:
        self.store, self.plan, self.registry, self.debug = store, plan, registry, debug
        self.device = measure.choose_device(device)
        self.scans = Scans(store, plan)
        self.versions = measure.versions()

    def run(self, cells: Sequence[Cell]) -> None:
        """Run those of ``cells`` that the store lacks."""
        if any(self.registry[self.plan.variants[cell.variant].method].budgets for cell in cells):
            # torch loads its compiler for the first optimiser, which is no method's own time.
            torch.optim.Adam([torch.zeros(1, requires_grad=True)])
        for cell in cells:
            if self.store.read_record(cell.key)["status"] == "missing":
                self._run(cell)

    def _run(self, cell: Cell) -> None:
        planned, variant = self.plan.scans[cell.scan], self.plan.variants[cell.variant]
        record: Record = {
            "method": variant.method,
            "fields": variant.fields,
            "noise": variant.noise,
            "code": variant.code,
            "scan": planned.key,
            "versions": self.versions,
            "threads": torch.get_num_threads(),
        }
        try:
            outcome, image, curves = self._denoise(planned, variant)
        except Declined as reason:
            self.store.write_record(cell.key, record | {"status": "skipped", "reason": str(reason)})
        except (Exception, SystemExit) as error:
            if self.debug:
                raise
            record |= {
                "reason": f"{type(error).__name__}: {error}",
                "trace": traceback.format_exc(),
            }
            self.store.write_record(cell.key, record | {"status": "failed"})
        else:
            self.store.write_cell(cell.key, record | outcome, image, curves)

    def _denoise(
        self, planned: PlannedScan, variant: Variant
    ) -> tuple[Record, Array, dict[str, list[float]]]:
        method = self._method(variant)
        device = torch.device("cpu") if "cpu" in method.needs else self.device
        noisy = self.scans.noisy(planned)
        before = noisy.image.numpy()  # This also compiles the projector, outside the timing.
        scan, rng = self.scans.fresh(planned, variant.noise, device), seed_everything(planned.key)
        with measure.measured(device) as cost:
            result = method.fit([scan], rng).denoise(scan, rng)
        image, protocol = _checked(result, noisy), self.plan.protocol
        reference = self.scans.reference(planned, protocol)
        outcome = {
            "status": "ok",
            "sinogram": keys.digest(noisy.sinogram.numpy()),
            "device": measure.device_name(device),
            "seconds": cost.seconds,
            "memory_mb": cost.memory_mb,
            "change": float(np.std(image - before) / max(np.std(before - reference), 1e-6)),
            "scores": {protocol: score(image, reference, protocol)._asdict()},
        }
        return outcome, image, scan.curves

    def _method(self, variant: Variant) -> Denoiser:
        """A new instance for each cell, so that none carries state into the next."""
        method = self.registry.create(variant.method, variant.budget, variant.overrides)
        now = keys.digest(code_key(type(method)), options.fields_of(method))
        if now != keys.digest(variant.code, variant.fields):
            raise RuntimeError("the method's files changed after the sweep was planned")
        if method.fit_scope != "scan":
            raise Declined(f"a sweep fits on single scans, and its fit_scope is {method.fit_scope}")
        if unmet := set(method.needs) - {"cpu"}:
            raise Declined(f"it needs {', '.join(sorted(unmet))}, which a sweep cannot give")
        return method


def seed_everything(scan_key: str) -> torch.Generator:
    """Seed the global generators, which ordinary code uses, and return the method's own."""
    own, shared = np.random.SeedSequence(int(scan_key, 16)).spawn(1)[0].generate_state(2).tolist()
    random.seed(shared)
    np.random.seed(shared)
    torch.manual_seed(shared)
    return torch.Generator().manual_seed(own)


def _checked(result: object, scan: Scan) -> Array:
    if isinstance(result, torch.Tensor):
        result = result.detach().float().cpu().numpy()
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "fiu":
        raise TypeError(f"denoise must return a real tensor or array, not {type(result).__name__}")
    if result.shape != scan.geometry.shape:
        raise ValueError(f"denoise returned shape {result.shape}, not {scan.geometry.shape}")
    image = np.array(result, np.float32, order="C")
    if not np.isfinite(image).all():
        raise ValueError("denoise returned NaN or infinite values")
    return image
