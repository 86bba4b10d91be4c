"""Time to place about 1,000 nodes after a change of target: python -m tests.benchmarks.placement

The peer is onnxruntime, which optimizes and partitions the same file when it makes a session.
"""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import onnxruntime

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS
from tests.support.nets import Net

LIMIT_MS, NODES, CHANNELS, REPEATS = 200, 1000, 8, 7


def residual_network():
    """Convolutions, which have the most rules, with a pool that falls back now and then."""
    net = Net((1, CHANNELS, 16, 16))
    while len(net.nodes) < NODES:
        skip = net.last
        for side, group in ((1, 1), (3, CHANNELS), (1, 1)):
            weights = net.weights(CHANNELS, CHANNELS // group, side, side)
            net.add("Conv", weights, group=group, pads=[side // 2] * 4)
            net.add("BatchNormalization", *[np.ones(CHANNELS)] * 4)
            net.add("Relu")
        net.add("Add", skip)
        if len(net.nodes) % 7 == 0:
            net.add("MaxPool", kernel_shape=(5, 5), pads=[2] * 4)
    return net


def milliseconds(action, *arguments):
    times = []
    for _ in range(REPEATS):
        start = perf_counter()
        action(*arguments)
        times.append(1000 * (perf_counter() - start))
    return median(times)


def inspect(path, target):
    return Pipeline(Project(path, target.name)).inspection


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = residual_network().save(Path(folder))
        print(f"{len(inspect(path, TARGETS[0]).nodes)} nodes, median of {REPEATS}")
        for target in TARGETS:
            taken = milliseconds(inspect, path, target)
            print(f"{target.name:20} {taken:6.0f} ms{'  over the limit' * (taken > LIMIT_MS)}")
        print(
            f"{'onnxruntime session':20} {milliseconds(onnxruntime.InferenceSession, path):6.0f} ms"
        )


if __name__ == "__main__":
    main()
