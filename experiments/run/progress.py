"""Progress and the time left. It watches the store, so it serves every launcher."""

import threading
import time
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from frequencyct.experiments import console
from frequencyct.experiments.planning.plugins import planned_metric
from frequencyct.experiments.store.plan import Job, Plan
from frequencyct.experiments.store.store import Record, Store
from frequencyct.metrics.reference import PSNR

_QUIET_SECONDS = 15  # A job that ends sooner gets no line while it runs.


def describe_running(plan: Plan, job: Job, seconds: float) -> str:
    return console.one_line(f"{plan.describe(job)}, for {timedelta(0, round(seconds))}")


def _kind(job: Job) -> Hashable:
    return type(job).__name__, job.variant


class Forecast:
    """The time left. Methods differ a hundredfold in cost, so each is forecast from its own."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.left = Counter(map(_kind, jobs))
        self.done: Counter[Hashable] = Counter()
        self.seconds: dict[Hashable, float] = dict.fromkeys(self.left, 0.0)

    def add(self, job: Job, seconds: float) -> None:
        variant = _kind(job)
        self.left[variant] -= 1
        self.done[variant] += 1
        self.seconds[variant] += seconds + 0.1  # Scoring and storing.

    def seconds_left(self, elapsed: float) -> float | None:
        """None until every method has been timed once."""
        if len(self.done) < len(self.left):
            return None
        work = sum(self.left[v] * self.seconds[v] / self.done[v] for v in self.left)
        return elapsed * work / sum(self.seconds.values())


@contextmanager
def watching(store: Store, plan: Plan, shards: list[list[Job]], bar: bool) -> Iterator[None]:
    """Print a line for each job that ends while the block runs, and on a terminal a bar."""
    jobs = [job for shard in shards for job in shard]
    queues, forecast = [deque(shard) for shard in shards], Forecast(jobs)
    psnr = planned_metric(PSNR()).key
    start, stop = time.monotonic(), threading.Event()
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
        TextColumn("{task.fields[running]}", markup=False),
    )
    hidden = not (bar and console.err.is_terminal)
    progress = Progress(
        *columns, console=console.err, transient=True, refresh_per_second=2, disable=hidden
    )
    task = progress.add_task("", total=len(jobs), running="")

    def show(job: Job, record: Record) -> None:
        forecast.add(job, record.get("seconds", 0))
        seconds = forecast.seconds_left(time.monotonic() - start)
        left = "timing the methods" if seconds is None else f"{timedelta(0, round(seconds))} left"
        if record["status"] == "ok":
            scores = record.get("scores", {}).get(plan.protocol)
            outcome = f"{scores[psnr]:.2f} dB" if scores and psnr in scores else "done"
            outcome += f" in {record['seconds']:.1f} s" if "seconds" in record else ""
        else:
            outcome = f"{record['status']}: {record['reason']}"
        line = f"[{forecast.done.total()}/{len(jobs)}, {left}] {plan.describe(job)}: {outcome}"
        console.err.print(console.one_line(line))
        progress.update(task, advance=1, description=left)

    told: dict[str, float] = {}

    def show_running() -> None:
        """In the bar, and as a line whenever a job's time has doubled."""
        heads = {queue[0].key: queue[0] for queue in queues if queue}
        running = store.records(jobs[0]).running(heads)
        for key, seconds in running.items():
            if seconds >= 2 * told.get(key, _QUIET_SECONDS / 2):
                told[key] = seconds
                console.err.print(f"Still running: {describe_running(plan, heads[key], seconds)}")
        longest = max(running, key=running.__getitem__, default=None)
        text = describe_running(plan, heads[longest], running[longest]) if longest else ""
        progress.update(task, running=text)

    def watch() -> None:
        last = False
        while not last:
            last = stop.wait(0.25)
            for queue in queues:
                while (
                    queue
                    and (record := store.records(queue[0]).record(queue[0].key))["status"]
                    != "missing"
                ):
                    show(queue.popleft(), record)
            show_running()

    watcher = threading.Thread(target=watch, daemon=True)
    with progress:
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
