"""The generated header: where the library runs, and what it takes and returns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.model.graph import Tensor
from npu_workbench.targets.tinpu.scheme import OUTPUT_INT, SKIP_NORMALIZE
from npu_workbench.targets.vendor.readback import (
    ResultFile,
    Subject,
    VendorResults,
    of_another_model,
)

MODE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+TVMGEN_\w+?_TI_NPU(_SOFT)?\b", re.MULTILINE)
_PORT = re.compile(r"Tensor\[\(((?:[0-9]{1,9}\b[, ]*)*)\), *(\w+)\]")


@dataclass(frozen=True)
class _Port:
    shape: Shape
    dtype: str

    @property
    def is_integer(self) -> bool:
        return "int" in self.dtype

    def __str__(self) -> str:
        return f"{self.dtype} {shape_text(self.shape)}"


def is_soft(header: ResultFile) -> bool:
    return "_SOFT" in MODE.findall(header.text)


def read_header(header: ResultFile, subject: Subject, reading: VendorResults) -> None:
    """Shapes and types are given only in a comment."""
    before, _, after = header.text.partition("Outputs:")
    inputs, outputs = _ports(before), _ports(after)
    if not (inputs and outputs):
        reading.warn(f"{header.path.name} does not list its inputs and outputs.")
        return
    _check_sizes(header, "takes", inputs, subject.network.inputs)
    _check_sizes(header, "returns", outputs, subject.network.outputs)
    reading.facts |= {"Inputs": _listed(inputs), "Outputs": _listed(outputs)}
    if _are_integers(inputs, subject.network.inputs) != SKIP_NORMALIZE.of(subject.settings):
        reading.warn(
            f"The library takes {_listed(inputs)}, which is not what {SKIP_NORMALIZE.key} asks "
            "for. A library with integer input leaves the normalisation to its caller."
        )
    _check_outputs(outputs, subject, reading)


def _check_outputs(outputs: Sequence[_Port], subject: Subject, reading: VendorResults) -> None:
    from npu_workbench.targets.tinpu.handoff_model import is_regression

    are_integers = _are_integers(outputs, subject.network.outputs)
    was_asked = OUTPUT_INT.of(subject.settings)
    if are_integers and is_regression(subject.network, subject.calibration()):
        (reading.warn if was_asked else reading.fail)(
            f"This looks like a regression model, but the library returns {_listed(outputs)}: "
            f"steps, not values. Compile with {OUTPUT_INT.key}=false, or multiply by the scale."
        )
    elif are_integers != was_asked:
        reading.warn(
            f"The library returns {_listed(outputs)}, which is not what {OUTPUT_INT.key} asks for."
        )


def _ports(text: str) -> list[_Port]:
    return [
        _Port(tuple(map(int, re.findall("[0-9]+", sizes))), dtype)
        for sizes, dtype in _PORT.findall(text)
    ]


def _are_integers(ports: Sequence[_Port], tensors: Sequence[Tensor]) -> bool:
    return any(p.is_integer and tensor.is_float for p, tensor in zip(ports, tensors, strict=True))


def _check_sizes(
    header: ResultFile, verb: str, ports: Sequence[_Port], tensors: Sequence[Tensor]
) -> None:
    """The hand-off may add axes of 1."""
    if [prod(port.shape) for port in ports] != [tensor.size for tensor in tensors]:
        ours = ", ".join(shape_text(tensor.shape) for tensor in tensors)
        raise of_another_model(header.path, f"it {verb} {_listed(ports)}, and the model {ours}")


def _listed(ports: Sequence[_Port]) -> str:
    return ", ".join(map(str, ports))
