"""One shard. Its jobs run in a process of their own, so that one that kills it costs no other."""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import torch

from frequencyct.experiments.run.cluster import processes
from frequencyct.experiments.run.cluster.snapshot import Snapshot
from frequencyct.experiments.run.worker import Worker
from frequencyct.experiments.store.files import write_atomically, write_json
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Records, Store
from frequencyct.registry import Registry

STOP = "stop"
"""A file in a launch's folder, which tells its shards to end."""

_HEARTBEAT_SECONDS = 10
_STARTS = 3  # In a row, that may get nowhere.


class Stopped(RuntimeError):
    """A shard cannot go on, through no fault of a job."""


class Order(NamedTuple):
    """What a shard is to do. ``sharing`` counts the workers on its GPU.

    A job that takes longer than ``time_limit_min`` minutes fails.
    """

    jobs: list[Job]
    device: str
    sharing: int = 1
    time_limit_min: float | None = None


def write(folder: Path, plan: Plan, snapshot: Snapshot, orders: list[Order]) -> None:
    """A launch keeps its own plan and plugins, which nothing can then change under it."""
    write_json(folder / "plan.json", plan.to_json())
    write_json(folder / "plugins.json", snapshot)
    for number, order in enumerate(orders):
        write_json(folder / f"shard{number}.json", [isinstance(order.jobs[0], Fit), *order])


def supervise(folder: Path, number: int) -> bool:
    """Run what the store lacks of that shard. Returns whether no job has failed."""
    of_fits, listed, *rest = json.loads((folder / f"shard{number}.json").read_bytes())
    order = Order([(Fit if of_fits else Cell)(*fields) for fields in listed], *rest)
    records, idle = Store(folder.parents[2]).records(order.jobs[0]), 0
    _fail_if_stuck(folder / f"shard{number}.starts", records, order.jobs)
    with _noting_sigterm() as terminated:
        while left := [job for job in order.jobs if records.record(job.key)["status"] == "missing"]:
            last, code = _run(folder, order._replace(jobs=left), records)
            # A scheduler that ends a job signals all its processes. That is no cell's fault.
            if code and terminated.wait(1):
                terminated.clear()
            elif last is not None and records.record(left[last].key)["status"] == "missing":
                records.fail(left[last].key, {"status": "failed", "reason": _cause(code)})
            idle = idle + 1 if last is None else 0
            if idle == _STARTS:
                raise Stopped(f"no worker could start: {_cause(code)}")
    return all(records.record(job.key)["status"] in ("ok", "skipped") for job in order.jobs)


def _fail_if_stuck(log: Path, records: Records, jobs: list[Job]) -> None:
    """A job that outlasts the time limit, and saves nothing, would be requeued for weeks."""
    if job := next((job for job in jobs if records.record(job.key)["status"] == "missing"), None):
        saved = records.checkpoint(job.key)
        state = f"{job.key} {saved.exists() and saved.stat().st_mtime_ns}"
        with log.open("a") as file:
            print(state, file=file)
        if log.read_text().splitlines().count(state) > _STARTS:
            reason = (
                f"it was stopped {_STARTS} times with no progress: raise hydra.launcher.timeout_min"
            )
            records.fail(job.key, {"status": "failed", "reason": reason})


def _run(folder: Path, order: Order, records: Records) -> tuple[int | None, int]:
    """The last job that a new worker began, and its exit code."""
    context, last, began = processes.context(), None, 0.0
    ours, theirs = context.Pipe(duplex=False)
    settings = dict(os.environ), torch.get_num_threads()
    # joblib's own start method would be handed down, to a process that does not know it.
    if multiprocessing.get_start_method(allow_none=True) == "loky":
        multiprocessing.set_start_method(None, force=True)
    worker = context.Process(target=_work, args=(folder, order, theirs, *settings))
    worker.start()
    theirs.close()
    try:
        with ours, suppress(EOFError):
            while not (folder / STOP).exists():
                ready = wait([ours, worker.sentinel], 0.5)
                if ours in ready:
                    if isinstance(message := ours.recv(), BaseException):
                        raise message
                    if last is not None:
                        records.heartbeat(order.jobs[last].key).unlink(missing_ok=True)
                    last, began = message, time.time()
                elif ready:
                    break
                elif last is not None and not _in_time(records, order, order.jobs[last], began):
                    return last, 0
            else:
                raise Stopped("the sweep was stopped")
        worker.join(10)
    finally:
        worker.kill()
        worker.join()
        if last is not None:
            records.heartbeat(order.jobs[last].key).unlink(missing_ok=True)
    return last, worker.exitcode


def _in_time(records: Records, order: Order, job: Job, began: float) -> bool:
    """Show that the job still runs, or fail it if it is past the time limit."""
    if order.time_limit_min and time.time() - began > 60 * order.time_limit_min:
        reason = f"it ran longer than time_limit_min={order.time_limit_min:g}"
        records.fail(job.key, {"status": "failed", "reason": reason})
        return False
    with suppress(OSError):  # The worker will tell of a full disk.
        path = records.heartbeat(job.key)
        if not path.exists() or time.time() - path.stat().st_mtime > _HEARTBEAT_SECONDS:
            write_atomically(path, str(began).encode())
    return True


def _work(
    folder: Path, order: Order, pipe: Connection, environment: dict[str, str], threads: int
) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        os.environ.clear()
        os.environ.update(environment)
        torch.set_num_threads(threads)
        multiprocessing.set_start_method(None, force=True)  # A plugin's own get the usual one.
        snapshot = Snapshot(*json.loads((folder / "plugins.json").read_bytes()))
        snapshot.install()
        plan = Plan.from_json(json.loads((folder / "plan.json").read_bytes()))
        store = Store(folder.parents[2])
        registry = Registry(installed=False)  # A plugin is imported only where it is to run.
        worker = Worker(store, plan, registry, order.device, snapshot.homes, order.sharing)
        names = (f"methods.{plan.variants[job.variant].method}" for job in order.jobs)
        plugins = [name if name in snapshot.homes else None for name in names]
        for index, job in enumerate(order.jobs):
            if plugins[index] != plugins[0]:
                return  # Each plugin has a process of its own, so that it can affect no other.
            pipe.send(index)
            if not worker.run(job) and worker.device.type == "cuda":
                return  # An error on a GPU can spoil every later call in its process.
    except KeyboardInterrupt as interrupt:
        pipe.send(interrupt)
    except Exception as error:  # Such as a full disk, or a node without its GPU.
        pipe.send(Stopped(str(error)))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cause(code: int) -> str:
    if code >= 0:
        return f"its process ended with exit code {code}"
    hint = ", as when memory runs out" * (-code == 9)
    return f"its process was killed by signal {-code} ({signal.strsignal(-code)}){hint}"


@contextmanager
def _noting_sigterm() -> Iterator[threading.Event]:
    """submitit ignores SIGTERM, and waits to be requeued or killed."""
    noted, before = threading.Event(), signal.getsignal(signal.SIGTERM)
    if not callable(before) or threading.current_thread() is not threading.main_thread():
        yield noted
        return

    def note(*arguments: Any) -> None:
        noted.set()
        before(*arguments)

    signal.signal(signal.SIGTERM, note)
    try:
        yield noted
    finally:
        signal.signal(signal.SIGTERM, before)
