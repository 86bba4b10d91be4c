"""CPU time to place about 1,000 nodes after a change of target.

The peer is onnxruntime, which optimizes and partitions the same file when it makes a session.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np
import onnxruntime

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS
from tests.benchmarks.measuring import heading, row
from tests.support.nets import Net

LIMIT_MS, NODES, CHANNELS, REPEATS = 200, 1000, 8, 5
BASIS = "predicted"
"""A target that asks its vendor's compiler takes that compiler's time."""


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
    start = process_time()
    action(*arguments)
    return 1000 * (process_time() - start)


def inspect(path, target):
    return Pipeline(Project(path, target.name)).inspection


def main():
    times, targets = defaultdict(list), [each for each in TARGETS if each.placer.basis == BASIS]
    with tempfile.TemporaryDirectory() as folder:
        path = residual_network().save(Path(folder))
        # The targets take turns, since the latest placement is remembered.
        for target in targets * REPEATS:
            times[target.name].append(milliseconds(inspect, path, target))
        peer = median(milliseconds(onnxruntime.InferenceSession, path) for _ in range(REPEATS))
    ranked = sorted((median(each), name) for name, each in times.items())
    heading("Device", "Target", "CPU time", "Peer: an onnxruntime session")
    for title, (taken, name) in (("Quickest", ranked[0]), ("Slowest", ranked[-1])):
        row(f"{title}: `{name}`", f"{LIMIT_MS} ms", f"{taken:.0f} ms", f"{peer:.0f} ms")


if __name__ == "__main__":
    main()
