"""One shard. Its jobs run in a process of their own, so that one that kills it costs no other."""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import torch

from frequencyct.experiments.run.cluster import processes
from frequencyct.experiments.run.cluster.snapshot import Snapshot
from frequencyct.experiments.run.worker import Worker
from frequencyct.experiments.store.plan import Cell, Fit, Job, Plan
from frequencyct.experiments.store.store import Shelf, Store, write_json
from frequencyct.registry import Registry

STOP = "stop"
"""A file in a launch's folder, which tells its shards to end."""

_STARTS = 3  # In a row, that may get nowhere.


class Stopped(RuntimeError):
    """A shard cannot go on, through no fault of a job."""


class Order(NamedTuple):
    """What a shard is to do. ``sharing`` counts the workers on its GPU."""

    jobs: list[Job]
    device: str
    sharing: int = 1


def write(folder: Path, plan: Plan, snapshot: Snapshot, orders: list[Order]) -> None:
    """A launch keeps its own plan and plugins, which nothing can then change under it."""
    write_json(folder / "plan.json", plan.to_json())
    write_json(folder / "plugins.json", snapshot)
    for number, order in enumerate(orders):
        write_json(folder / f"shard{number}.json", [isinstance(order.jobs[0], Fit), *order])


def supervise(folder: Path, number: int) -> bool:
    """Run what the store lacks of that shard. Returns whether no job has failed."""
    of_fits, listed, *rest = json.loads((folder / f"shard{number}.json").read_bytes())
    order = Order([(Fit if of_fits else Cell)(*one) for one in listed], *rest)
    shelf, idle = Store(folder.parents[2]).shelf(order.jobs[0]), 0
    _fail_if_stuck(folder / f"shard{number}.starts", shelf, order.jobs)
    with _noting_sigterm() as terminated:
        while left := [job for job in order.jobs if shelf.record(job.key)["status"] == "missing"]:
            last, code = _run(folder, order._replace(jobs=left))
            # A scheduler that ends a job signals all its processes. That is no cell's fault.
            if code and terminated.wait(1):
                terminated.clear()
            elif last is not None and shelf.record(left[last].key)["status"] == "missing":
                shelf.fail(left[last].key, {"status": "failed", "reason": _cause(code)})
            idle = idle + 1 if last is None else 0
            if idle == _STARTS:
                raise Stopped(f"no worker could start: {_cause(code)}")
    return all(shelf.record(job.key)["status"] in ("ok", "skipped") for job in order.jobs)


def _fail_if_stuck(log: Path, shelf: Shelf, jobs: list[Job]) -> None:
    """A job that outlasts the time limit, and saves nothing, would be requeued for weeks."""
    if job := next((job for job in jobs if shelf.record(job.key)["status"] == "missing"), None):
        saved = shelf.checkpoint(job.key)
        state = f"{job.key} {saved.exists() and saved.stat().st_mtime_ns}"
        with log.open("a") as file:
            print(state, file=file)
        if log.read_text().splitlines().count(state) > _STARTS:
            reason = (
                f"it was stopped {_STARTS} times with no progress: raise hydra.launcher.timeout_min"
            )
            shelf.fail(job.key, {"status": "failed", "reason": reason})


def _run(folder: Path, order: Order) -> tuple[int | None, int]:
    """The last job that a new worker began, and its exit code."""
    context, last = processes.context(), None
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
                    last = message
                elif ready:
                    break
            else:
                raise Stopped("the sweep was stopped")
        worker.join(10)
    finally:
        worker.kill()
        worker.join()
    return last, worker.exitcode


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
        worker = Worker(store, plan, Registry(), order.device, snapshot.homes, order.sharing)
        for index, job in enumerate(order.jobs):
            pipe.send(index)
            if not worker.run(job) and worker.device.type == "cuda":
                return  # An error on a GPU can spoil every later call in its process.
    except KeyboardInterrupt as interrupt:
        pipe.send(interrupt)
    except Exception as error:  # Such as a full disk, or a node without its GPU.
        pipe.send(Stopped(getattr(error, "strerror", None) or str(error)))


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
