"""What the benchmarks share: a job's cost in a fresh process, and tables in Markdown."""

import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak: float
    """Resident MiB of the whole process."""
    result: object

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak:.0f} MiB"

    @property
    def of_cpu(self):
        return f"{self.cpu_seconds:.0f} s, {self.peak:.0f} MiB"


def cost_of(job, *arguments):
    """In a process of its own, since a peak is never forgotten, and with an empty cache."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, job, *arguments).result()


def _measured(job, *arguments):
    with TemporaryDirectory() as cache:
        os.environ["NPU_WORKBENCH_CACHE"] = cache
        start, cpu = time.perf_counter(), time.process_time()
        result = job(*arguments)
        seconds = time.perf_counter() - start, time.process_time() - cpu
    # Unlike ru_maxrss, this peak is not inherited from the parent process.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return Cost(*seconds, int(kilobytes) / 1024, result)


def heading(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
