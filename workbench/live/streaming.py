"""Run a source against the clock. As with compiler jobs, onnx is imported only in the worker."""

import time
from typing import NoReturn

from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.compiler.worker import Report
from npu_workbench.project.project import Project

_BLOCK_SECONDS = 1 / 30
_TOLERATED_LAG_SECONDS = 0.25


def stream(project: Project, after: float | None, report: Report) -> NoReturn:
    """Report Steps while the program is made, then Blocks from after the given second, and None
    while there is nothing new. Only an exception from `report` ends it."""
    from npu_workbench.live.emulated import EmulatedSource

    source, rate = EmulatedSource(pipeline_for(project, report)), project.stimulus.rate
    index = 0 if after is None else int(after * rate + 1e-6) + 1
    epoch = time.monotonic() - index / rate
    while True:
        deadline = time.monotonic() + _BLOCK_SECONDS
        inferences = []
        while (now := time.monotonic()) < deadline and index <= (now - epoch) * rate:
            inferences.append(source.infer(index))
            index += 1
        lag = now - epoch - index / rate
        is_late = lag > _TOLERATED_LAG_SECONDS
        if is_late:
            epoch += lag - _TOLERATED_LAG_SECONDS
        report(source.block(inferences, is_late) if inferences else None)
        time.sleep(max(deadline - time.monotonic(), 0))
