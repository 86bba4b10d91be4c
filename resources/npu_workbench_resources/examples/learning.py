"""What the examples' scripts share: a training loop, and an export with readable names."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, fx, nn

_OPERATORS = {
    nn.ReLU: ("Relu", {}),
    nn.Sigmoid: ("Sigmoid", {}),
    nn.Flatten: ("Flatten", {}),
    nn.AdaptiveAvgPool2d: ("GlobalAveragePool", {}),
    nn.Linear: ("Gemm", {"transB": 1}),
}


def start(seed: int) -> None:
    """Make what follows repeatable: several threads would add up in any order."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)


def fit(network: nn.Module, next_loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    for _ in range(steps):
        optimizer.zero_grad()
        torch.autograd.backward(next_loss())
        optimizer.step()
        schedule.step()


def export(
    network: nn.Module, path: Path, source: str, shape: Sequence[int], results: Sequence[str]
) -> None:
    """Each module becomes a node of its name. Between them, forward may only call torch.cat."""
    first, *steps, last = fx.symbolic_trace(network).graph.nodes
    tensors = {step: f"{step.name}_out" for step in steps} | {first: source}
    tensors |= zip(last.all_input_nodes, results, strict=True)
    nodes, constants = [], []
    for step in steps:
        operands = [tensors[each] for each in step.all_input_nodes]
        if step.target is torch.cat:
            operator, attributes = "Concat", {"axis": step.args[1]}
        else:
            module = network.get_submodule(step.target)
            operator, attributes = _operator(module)
            for name, values in module.named_parameters(step.name):
                constants.append(numpy_helper.from_array(values.detach().numpy(), name))
                operands.append(name)
        nodes.append(helper.make_node(operator, operands, [tensors[step]], step.name, **attributes))
    inputs = [helper.make_tensor_value_info(source, TensorProto.FLOAT, shape)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
    graph = helper.make_graph(nodes, path.stem, inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    model.doc_string = "An example of NPU Workbench, trained on synthetic data."
    onnx.save(onnx.shape_inference.infer_shapes(model, strict_mode=True), path)


def _operator(module: nn.Module) -> tuple[str, dict[str, Any]]:
    match module:
        case nn.Conv2d():
            return "Conv", _window(module) | {"group": module.groups}
        case nn.ConvTranspose2d():
            return "ConvTranspose", _window(module)
        case nn.MaxPool2d():
            return "MaxPool", _window(module)
        case nn.Softmax():
            return "Softmax", {"axis": module.dim}
    return _OPERATORS[type(module)]


def _window(module: nn.Module) -> dict[str, Any]:
    def pair(name: str) -> tuple[int, ...]:
        size = getattr(module, name)
        return (size, size) if isinstance(size, int) else tuple(size)

    return {
        "kernel_shape": pair("kernel_size"),
        "strides": pair("stride"),
        "pads": pair("padding") * 2,
    }
