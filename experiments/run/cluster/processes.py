"""Where workers' processes come from. This imports little, so that it can start early."""

import multiprocessing
import os
import sys
from typing import Any


def context() -> Any:
    """Forks of one clean process that has loaded torch, so that a new worker starts at once.

    The caller itself cannot be forked once it has used threads or a GPU.
    """
    # Without this, a process's current folder could hide the installed package.
    os.environ["PYTHONSAFEPATH"] = "1"
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["frequencyct.experiments.run.cluster.preload"])
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")
