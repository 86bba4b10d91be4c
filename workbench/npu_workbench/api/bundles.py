"""Run a compiled bundle on data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.errors import unknown_name
from npu_workbench.base.progress import Aside, Step
from npu_workbench.compiler.bundle.manifest import MANIFEST, Bundle, read_bundle
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.samples import Samples
from npu_workbench.engines.catalog import ENGINES, VENDOR_ENGINE, start_engine
from npu_workbench.engines.loop import ClosedLoop, state_wires
from npu_workbench.project.inputs import spare
from npu_workbench.workers.worker import Report

ENGINE_NAMES = (*ENGINES, VENDOR_ENGINE)


@dataclass(frozen=True)
class BundleRun:
    folder: Path
    bundle: Bundle
    data: Path
    steps: Preprocessing
    samples: Samples
    outputs: Iterator[Arrays]
    """Of each sample, computed as they are asked for."""


def start_run(
    folder: Path,
    data: Path,
    engine: str,
    settings: Mapping[str, object],
    output: Path | None,
    report: Report,
) -> BundleRun:
    """The data is preprocessed as the bundle's calibration data was. `output` is to be written."""
    from npu_workbench.compiler.bundle.runner import preprocessing_for
    from npu_workbench.compiler.vendor.emulator import engine_of_bundle
    from npu_workbench.data.readers.files import read_samples
    from npu_workbench.data.readers.labels import label_places

    if engine not in ENGINE_NAMES:
        raise unknown_name("engine", engine, ENGINE_NAMES)
    bundle = read_bundle(folder)
    program, ports = bundle.program, bundle.program.input_buffers
    steps = preprocessing_for(bundle, data, settings)
    if output:
        own_files = (folder / name for name in (MANIFEST, *bundle.manifest.files))
        spare([data, *label_places(data, steps), *own_files], output)
    wires = state_wires(steps, ports, program.outputs)
    samples = read_samples(data, ports, steps, is_labelled=False)
    if engine == VENDOR_ENGINE:
        started = engine_of_bundle(folder, bundle.manifest)
    else:
        started = start_engine(engine, program)
    ran = ClosedLoop(started, ports, wires).run(samples, lambda done: report(Step(Aside.RUN, done)))
    return BundleRun(folder, bundle, data, steps, samples, (outputs for _, outputs in ran))
