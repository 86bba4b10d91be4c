"""A bundle's inputs and outputs as an accelerator's runtime shows them: as integers."""

from dataclasses import dataclass

from npu_workbench.arrays import Shape
from npu_workbench.compiler.bundle import Bundle
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.targets.catalog import target_named


@dataclass(frozen=True)
class PortLayer:
    name: str
    size: Shape
    dtype: str
    encoding: ops.Encoding | None
    """None for a layer that is not quantized."""


@dataclass(frozen=True)
class Properties:
    target: str
    version: str | None
    """The accelerator's generation, or the release of the vendor's tools that was compiled for."""
    inputs: tuple[PortLayer, ...]
    outputs: tuple[PortLayer, ...]

    @property
    def input_count(self) -> int:
        return len(self.inputs)

    @property
    def output_count(self) -> int:
        return len(self.outputs)


def properties_of(bundle: Bundle) -> Properties:
    program, target = bundle.program, target_named(bundle.manifest.target)
    tools = bundle.manifest.settings.get("tools")
    return Properties(
        target.name,
        target.generation or (str(tools) if tools else None),
        tuple(_layer(program, name) for name in program.inputs),
        tuple(_layer(program, name) for name in program.outputs),
    )


def _layer(program: Program, name: str) -> PortLayer:
    port = program.buffers[name]
    encoding = (program.integer_form(name) or port).encoding or _probability_grid(program, name)
    return PortLayer(name, port.shape, encoding.dtype if encoding else port.dtype, encoding)


def _probability_grid(program: Program, name: str) -> ops.Encoding | None:
    """A program leaves the Softmax of a quantized tensor in float. A device gives it 0 to 1."""
    writers = {output: op for op in program.ops for output in op.outputs}
    match writers.get(name):
        case ops.Float(operator="Softmax", inputs=(logits,)):
            if isinstance(dequantize := writers.get(logits), ops.Dequantize):
                bits = program.encoding(dequantize.inputs[0]).bits
                return ops.Encoding(0.5**bits, 0, bits, signed=False)
    return None
