"""Train the three sine examples on synthetic data. They share the samples beside this file."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float64]
Layers = list[tuple[Floats, Floats]]

WIDTH, OTHER_WIDTHS = 64, (16, 128)
STEPS = 20_000
BATCH = 128
LEARNING_RATE = 4e-3
# Small weights keep large terms from cancelling, which 8 bits would not survive.
WEIGHT_DECAY = 2e-5


def activations(layers: Layers, x: Floats) -> list[Floats]:
    values = [x]
    for depth, (weights, bias) in enumerate(layers, start=1):
        total = values[-1] @ weights.T + bias
        values.append(total if depth == len(layers) else np.maximum(total, 0))
    return values


def gradients(layers: Layers, x: Floats) -> list[Floats]:
    """Of the mean squared error, for each weight matrix and bias in turn."""
    *inputs, output = activations(layers, x)
    error = 2 * (output - np.sin(x)) / len(x)
    found: list[Floats] = []
    for (weights, _), source in zip(layers[::-1], inputs[::-1], strict=True):
        found = [error.T @ source + WEIGHT_DECAY * weights, error.sum(axis=0), *found]
        error = error @ weights * (source > 0)
    return found


def train(width: int, random: np.random.Generator) -> Layers:
    """Adam, with a cosine schedule."""
    layers = [
        (random.normal(0, (max(inputs, 16)) ** -0.5, (outputs, inputs)), np.zeros(outputs))
        for inputs, outputs in pairwise((1, width, width, 1))
    ]
    # Each first-layer unit starts with its knee somewhere on the ramp.
    layers[0][1][:] = -layers[0][0][:, 0] * random.uniform(0, 2 * np.pi, width)
    parameters = [array for layer in layers for array in layer]
    means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    for step in range(1, STEPS + 1):
        rate = LEARNING_RATE * (1 + np.cos(np.pi * step / STEPS)) / 2
        slopes = gradients(layers, random.uniform(-0.1, 2 * np.pi + 0.1, (BATCH, 1)))
        for array, mean, square, slope in zip(parameters, means, squares, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope**2 - square)
            array -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return layers


def as_onnx(layers: Layers) -> onnx.ModelProto:
    constants: list[TensorProto] = []
    nodes, source = [], "angle"
    for number, layer in enumerate(layers, start=1):
        name, is_last = f"dense{number}", number == len(layers)
        stored = [f"{name}.weight", f"{name}.bias"]
        constants += map(numpy_helper.from_array, (a.astype(np.float32) for a in layer), stored)
        total = "sine" if is_last else f"{name}_out"
        nodes.append(helper.make_node("Gemm", [source, *stored], [total], name, transB=1))
        if not is_last:
            source = f"hidden{number}"
            nodes.append(helper.make_node("Relu", [total], [source], f"relu{number}"))
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 1]) for n in ("angle", "sine")]
    graph = helper.make_graph(nodes, "sine", ends[:1], ends[1:], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_example(folder: Path) -> None:
    random = np.random.default_rng(seed=0)
    onnx.save(as_onnx(train(WIDTH, random)), folder / "sine.onnx")
    np.save(folder / "calibration.npy", random.uniform(0, 2 * np.pi, (256, 1)).astype(np.float32))
    ramp = np.linspace(0, 2 * np.pi, 500, dtype=np.float32)[:, None]
    np.savez(folder / "evaluation.npz", angle=ramp, targets=np.sin(ramp))


if __name__ == "__main__":
    here = Path(__file__).parent
    write_example(here)
    for other in OTHER_WIDTHS:
        model = as_onnx(train(other, np.random.default_rng(seed=0)))
        onnx.save(model, here.with_name(f"sine-{other}") / f"sine-{other}.onnx")
