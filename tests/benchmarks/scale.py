"""CPU time and peak memory of each job at its usual size, and at ten times that."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import npu_workbench as nw
from npu_workbench.api import diagrams, models
from npu_workbench.base.progress import silent
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.diagram.diagram import Overview, View
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Block, Channel, Health, State, Trace
from npu_workbench.live.sources.replay import read_stretch
from npu_workbench.project.project import Project
from tests.benchmarks.measuring import cost_of, heading, row
from tests.diagram.graphs import residual_chain, transformer
from tests.support.nets import Net

CHANNELS = tuple(Channel(f"channel {number}") for number in range(8))
BLOCK = 1000
CPU = "cortex-m4"


def relu_chain(nodes):
    net = Net((1, 8, 8, 8))
    for _ in range(nodes):
        net.add("Relu")
    return net


def with_fallbacks(nodes):
    """Every fiftieth node is a pool that TIDL refuses, and that a fix can mend."""
    net = Net((1, 8, 16, 16))
    for _ in range(nodes // 50):
        for _ in range(24):
            net.add("Conv", net.weights(8, 8, 1, 1))
            net.add("Relu")
        net.add("Sigmoid")
        net.add("MaxPool", kernel_shape=(5, 5), pads=[2] * 4)
    return net


def dense_layers(weights):
    width = round((weights / 4) ** 0.5)
    net = Net((1, width))
    for _ in range(4):
        net.add("Gemm", net.weights(width, width), transB=1)
        net.add("Relu")
    return net


def of_model(make, target="am67a"):
    def project(size, folder):
        net = make(size)
        shape = [axis.dim_value for axis in net.inputs[0].type.tensor_type.shape.dim]
        np.save(folder / "rows.npy", net.random.normal(size=(8, *shape[1:])).astype(np.float32))
        return Project(net.save(folder), target, folder / "rows.npy")

    return project


def of_samples(count, folder):
    net = Net((1, 3, 32, 32))
    for _ in range(4):
        net.conv(16)
        net.add("Relu")
    net.add("GlobalAveragePool")
    net.add("Flatten")
    np.save(folder / "rows.npy", net.rows(count))
    return Project(net.save(folder), CPU, folder / "rows.npy")


def of_recording(rows, folder):
    record((folder / "recording.csv", rows))
    return folder / "recording.csv", rows


def check(project):
    return Pipeline(project).inspection


def offer_fixes(project):
    models.offer_fixes(project, silent)


def fix_all(project):
    models.fix_all(project, silent)


def quantize(project):
    models.quantize(project, silent)


def generate(project):
    generate_c(Pipeline(project).program, COptions())


def tune(project):
    nw.tune(project)


def overview(project):
    diagrams.draw(project, View(overview=Overview()), silent)


def through_tflite(project):
    path = project.model.with_suffix(".tflite")
    nw.export(project, path)
    nw.check(nw.open(path, "am67a"))


def of_signal(steps, folder):
    net = Net((1, 4, 16))
    net.add("Flatten")
    net.dense(4)
    noise = net.random.normal(size=steps)
    np.savetxt(folder / "a.csv", np.c_[np.arange(steps) / 2000, noise], "%.4f", header="time x")
    project = Project(net.save(folder), CPU, folder / "a.csv")
    return project.with_settings(
        {"columns": "2", "features": "frames(64), spectrum, bins(16), log"}
    )


def record(recording):
    path, rows = recording
    recorder, random = Recorder(path), np.random.default_rng(0)
    for first in range(0, rows, BLOCK):
        values = random.normal(size=(BLOCK, len(CHANNELS))).astype(np.float32)
        trace = Trace(CHANNELS, (first + np.arange(BLOCK)) / BLOCK, values)
        recorder.write(Block(Health(State.STREAMING), (trace,)))


def read_last_second(recording):
    path, rows = recording
    read_stretch(path, rows / BLOCK - 1)


CASES = [
    ("Check a Relu chain", check, of_model(relu_chain), 10_000, "nodes"),
    ("Check a residual chain", check, of_model(residual_chain), 1000, "nodes"),
    ("The same on `f28p55x`", check, of_model(residual_chain, "f28p55x"), 1000, "nodes"),
    ("Check a transformer", check, of_model(transformer), 1000, "nodes"),
    ("Check with 2 % fallbacks", check, of_model(with_fallbacks), 1000, "nodes"),
    ("Offer their fixes", offer_fixes, of_model(with_fallbacks), 200, "nodes"),
    ("Fix all", fix_all, of_model(with_fallbacks), 200, "nodes"),
    ("Calibrate a residual chain's biases", quantize, of_model(residual_chain), 10, "nodes"),
    ("Quantize and score that chain", quantize, of_model(residual_chain, CPU), 200, "nodes"),
    ("Quantize it to C", generate, of_model(residual_chain, CPU), 200, "nodes"),
    ("Quantize and score dense layers", quantize, of_model(dense_layers, CPU), 10**6, "weights"),
    ("Quantize and score a small CNN", quantize, of_samples, 500, "samples"),
    ("Tune a residual chain", tune, of_model(residual_chain), 10, "nodes"),
    ("Draw the overview", overview, of_model(with_fallbacks), 1000, "nodes"),
    ("Write TFLite and open it", through_tflite, of_model(residual_chain, CPU), 50, "nodes"),
    ("Quantize and score on features", quantize, of_signal, 100_000, "steps"),
    ("Record 8 channels", record, lambda rows, at: (at / "new.csv", rows), 30_000, "rows"),
    ("Read a recording's last second", read_last_second, of_recording, 30_000, "rows"),
]


def main(words):
    heading("Job", "Usual size", "Usual", "Ten times", "Time ratio", "Memory ratio")
    for title, job, prepare, size, unit in CASES:
        if words and not any(word in title for word in words):
            continue
        with TemporaryDirectory() as folder:
            usual, large = (cost_of(job, prepare(n * size, Path(folder))) for n in (1, 10))
        row(
            title,
            f"{size:,} {unit}",
            *(f"{cost.cpu_seconds:.2f} s, {cost.peak:.0f} MiB" for cost in (usual, large)),
            f"{large.cpu_seconds / usual.cpu_seconds:.1f}",
            f"{large.peak / usual.peak:.1f}",
        )


if __name__ == "__main__":
    main(sys.argv[1:])
