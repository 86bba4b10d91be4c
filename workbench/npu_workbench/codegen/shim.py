"""The tvmgen_<module>_run interface of TI's compiler, on top of the generated C."""

import re

import numpy as np

from npu_workbench.codegen.options import TvmShim
from npu_workbench.codegen.rendering import render
from npu_workbench.codegen.schedule import Schedule
from npu_workbench.errors import InputError
from npu_workbench.program import ops
from npu_workbench.program.program import Program

# Keywords of C and C++ that a tensor might be called, and what headers define as macros.
_RESERVED = re.compile(
    r"auto|bool|break|case|char|class|const|continue|default|delete|do|double|else|enum|extern"
    r"|false|float|for|goto|if|inline|int|long|new|register|restrict|return|short|signed|sizeof"
    r"|static|struct|switch|this|true|typedef|union|unsigned|void|volatile|while|asm|linux|unix"
    r"|NULL|\w+_(MAX|MIN|H|LEN|SIZE)"
)


def shim_files(shim: TvmShim, module: str, program: Program, schedule: Schedule) -> dict[str, str]:
    if shim.integer_input:
        _check_one_form_each(schedule)
    outputs = [port.name for port in schedule.outputs]
    members = {port.name: _member(port.buffer.name, port.name) for port in schedule.inputs}
    if len(set(members.values())) < len(members):
        members = {name: name for name in members}
    for index, name in enumerate(outputs):
        members[name] = f"output{index if len(outputs) > 1 else ''}"
    values = {
        "module": module,
        "shim": shim,
        "prefix": f"tvmgen_{shim.module}",
        "schedule": schedule,
        "members": members,
        # output_int drops an output's scale, and probabilities have none.
        "float_exits": [c for c in schedule.exits if c.is_softmax or not shim.integer_output],
        "normalisation": _normalisation(program, schedule) if shim.integer_input else {},
    }
    return {f"tvmgen_{shim.module}.{end}": render(f"tvmgen.{end}", **values) for end in "hc"}


def _check_one_form_each(schedule: Schedule) -> None:
    for port in schedule.inputs:
        if sum(entry.real is port for entry in schedule.entries) > 1:
            raise InputError(
                f"Input '{port.buffer.name}' is normalised in more than one way, so TI's "
                "interface cannot take it as integers. Use float input."
            )


def _member(tensor: str, fallback: str) -> str:
    """TI's spelling, unless C would take that for something else."""
    name = re.sub(r"[^A-Za-z0-9_]", "_", tensor)
    return name if name[:1].isalpha() and not _RESERVED.fullmatch(name) else fallback


def _normalisation(program: Program, schedule: Schedule) -> dict[str, list[float] | list[int]]:
    """The arrays with which TI's feature library quantizes a model's only input."""
    if len(schedule.entries) != 1:
        return {}
    op = program.ops[schedule.entries[0].step.op]
    if not isinstance(op, ops.Quantize):
        return {}
    if zero_point := program.encoding(op.outputs[0]).zero_point:
        return {"input_reciprocal_scale": op.gain.tolist(), "input_zero_point": [zero_point]}
    offsets, gains = np.broadcast_arrays(op.offset, op.gain)
    return {"bias": offsets.tolist(), "scale": gains.tolist(), "shift": [0] * len(gains)}
