"""A recurrent op as a call of its kernel, which loops over the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from npu_workbench.codegen.layers.requantize import add_requantizer
from npu_workbench.codegen.steps import CStep, KernelVariant, Packing
from npu_workbench.codegen.syntax import C_TYPES
from npu_workbench.codegen.views import Storage, TensorView
from npu_workbench.program import ops
from npu_workbench.program.program import Program


@dataclass(frozen=True)
class _Cell:
    name: str
    gates: int
    resets_first: bool

    @property
    def tag(self) -> str:
        return self.name.lower() + "_resetting_first" * self.resets_first


def write_recurrent(
    step: CStep,
    op: ops.Recurrent,
    program: Program,
    sources: Sequence[TensorView],
    results: Sequence[TensorView],
) -> None:
    """All views are row-major."""
    (steps, batch, inputs), (rows, size) = sources[0].shape, op.hidden_weights.shape
    x, state = sources[0].storage.ctype, C_TYPES["int16"]
    for name, view in zip(("x", "first_hidden", "first_cell"), sources, strict=False):
        step.reads(name, view.storage)
    for name, view in zip(("y", "last_cell"), results, strict=False):
        step.writes(name, view.storage)
    step.writes("gates", Storage("", C_TYPES["int32"], 2 * rows + size * (op.cell == "LSTM")))
    step.writes("hidden", Storage("", state, size))

    requantizer = add_requantizer(step, op.requantize, 0, 2 * rows)
    packing = Packing.holding(max(op.weight_bits, 8))
    numbers: dict[str, KernelVariant] = {"packing": packing, "arithmetic": requantizer.arithmetic}
    step.kernel("interpolate", table=state)
    step.kernel("gates")
    for source in (x, state):
        step.kernel("project", x=source, **numbers)
    cell = _Cell(op.cell, ops.GATES[op.cell], op.resets_first and op.cell == "GRU")
    arguments = [
        "&layer",
        step.table("input_weights", packing(op.input_weights)),
        step.table("hidden_weights", packing(op.hidden_weights)),
        f"{requantizer.channels}, &output, x, first_hidden, y, gates, hidden",
        *(["first_cell", "last_cell" if results[1:] else "0"] if op.cell == "LSTM" else []),
    ]
    step.body += [
        "static const recurrent_t layer = {",
        f"    .steps = {steps}, .batch = {batch}, .inputs = {inputs}, .size = {size},",
        f"    .zero_point = {program.encoding(op.inputs[0]).zero_point}, "
        f".is_reversed = {int(op.is_reversed)}, .keeps_steps = {int(results[0].shape[0] > 1)},",
        f"    .hidden_shift = {op.hidden_shift}, .cell_shift = {op.cell_shift}, "
        f".tanh = {step.table('tanh', op.tanh)},",
        "};",
        f"{step.kernel('recurrent', cell=cell, x=x, **numbers)}({', '.join(arguments)});",
    ]
