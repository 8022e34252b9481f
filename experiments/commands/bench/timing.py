"""The clock, for calls and for whole commands."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import psutil
import torch

from frequencyct.experiments.run import resources

_ENOUGH = 2.0  # Seconds. A run this long needs neither a warm-up nor a repeat.


class Timing(NamedTuple):
    """``megabytes`` is a call's own peak, or that of a command's largest process."""

    seconds: float
    megabytes: float

    def times(self, factor: float) -> "Timing":
        """This timing for ``factor`` times as much work."""
        return self._replace(seconds=self.seconds * factor)


def of_call(work: Callable[[], object], device: torch.device, repeats: int) -> Timing:
    """The median timing of a Python call, after a warm-up."""

    def once() -> Timing:
        with resources.measured(device) as cost:
            work()
        return Timing(cost.seconds, cost.own_memory_mb)

    return _median(once, repeats, _ENOUGH)


def of_command(*arguments: object, repeats: int = 0) -> Timing:
    """``frequencyct`` with these arguments. Without ``repeats`` it runs just once."""
    return of_program("from frequencyct.experiments.cli import app; app()", arguments, repeats)


def of_program(program: str, arguments: tuple[object, ...], repeats: int) -> Timing:
    """The timing of Python source in a new process, with its start-up."""
    command = [sys.executable, "-P", "-c", program, *map(str, arguments)]
    return _median(lambda: _run(command), repeats, 3 * _ENOUGH) if repeats else _run(command)


def _median(once: Callable[[], Timing], repeats: int, enough: float) -> Timing:
    if (first := once()).seconds > enough:
        return first
    return sorted(once() for _ in range(repeats))[repeats // 2]


def _run(command: list[str]) -> Timing:
    done, peaks = threading.Event(), [0]

    def watch(process: psutil.Process) -> None:
        while not done.wait(min(0.01 * len(peaks), 0.25)):
            with suppress(psutil.Error):
                family = process, *process.children(recursive=True)
                peaks.append(max(member.memory_info().rss for member in family))

    start = time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
        ThreadPoolExecutor(2) as pool,
    ):
        assert process.stdout
        # It ends with the command's last child, which would slow whatever is timed next.
        log = pool.submit(process.stdout.read)
        pool.submit(watch, psutil.Process(process.pid))
        try:
            code, seconds = process.wait(), time.perf_counter() - start
        finally:
            done.set()
    if code:
        end = log.result()[-2000:].decode(errors="replace")
        raise RuntimeError(f"{' '.join(command[4:])} failed: {end}")
    return Timing(seconds, max(peaks) / 1e6)
