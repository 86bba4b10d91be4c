"""The files of generated C. docs/reference/compiling.md describes them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.codegen.coverage import node_names
from npu_workbench.codegen.memory import MemoryPlan, PlannedStep, Size, arena_cells, plan_arena
from npu_workbench.codegen.options import COptions, TvmShim
from npu_workbench.codegen.schedule import PortConversion, Schedule, schedule_of
from npu_workbench.codegen.signal.features import Features, generate_features, score_count
from npu_workbench.codegen.steps import CTable
from npu_workbench.codegen.syntax import CType
from npu_workbench.codegen.templates import render
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.program import ops
from npu_workbench.program.program import Program

# Keywords of C and C++ that a tensor might be called, and what headers define as macros.
_RESERVED = re.compile(
    r"auto|bool|break|case|char|class|const|continue|default|delete|do|double|else|enum|extern"
    r"|false|float|for|goto|if|inline|int|long|new|register|restrict|return|short|signed|sizeof"
    r"|static|struct|switch|this|true|typedef|union|unsigned|void|volatile|while|asm|linux|unix"
    r"|NULL|\w+_(MAX|MIN|H|LEN|SIZE)"
)

_TOLERATED_SHARE, _TOLERATED_STEPS, _TOLERATED_NOISE = 0.01, 2, 1e-6
_NO_FEATURES = Features({}, [], Size(0, 0))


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


@dataclass(frozen=True)
class GoldenVector:
    """One sample, and what another engine made of it."""

    inputs: Arrays
    outputs: Arrays


@dataclass(frozen=True)
class GeneratedC:
    module: str
    files: dict[str, str]
    """ASCII text by relative path."""
    memory: MemoryPlan
    schedule: Schedule

    @property
    def library(self) -> list[str]:
        """The sources to link into a program: all but the self-test's `main`."""
        return [name for name in self.files if name.endswith(".c") and name != self.self_test]

    @property
    def self_test(self) -> str:
        return f"{self.module}_selftest_main.c"


def generate_c(
    program: Program,
    options: COptions,
    *,
    labels: Sequence[str] = (),
    golden: Sequence[GoldenVector] = (),
    signal: SignalPlan | None = None,
) -> GeneratedC:
    """Raises NotCovered if a layer has no C form.

    `labels` names the nodes of the user's file, by index. With `golden` vectors there is a
    self-test, and with a `signal` plan its features and stream.
    """
    module, schedule = options.module, schedule_of(program, options, labels)
    blocks = plan_arena(schedule)
    cells = arena_cells(blocks.values())
    tables = [*schedule.constants, *(table for step in schedule.steps for table in step.tables)]
    values = {
        "module": module,
        "schedule": schedule,
        "blocks": blocks,
        "cells": cells,
        "tables": tables,
        "kernels": _kernels(schedule),
        "nodes": [node_names(op, program, labels) for op in program.ops],
        "has_self_test": bool(golden),
    }
    parts = ("nn.h", "nn.c", "kernels.h", "weights.h")
    files = {f"{module}_{part}": render(part, **values) for part in parts}
    count = score_count(schedule)
    features = generate_features(signal, module, count, bool(golden)) if signal else _NO_FEATURES
    files |= features.files
    if options.shim:
        files |= shim_files(options.shim, module, program, schedule)
    if golden:
        files |= _self_test_files(module, schedule, golden, has_signal=bool(signal))

    memory = MemoryPlan(
        arena=Size(cells, cells),
        constants=_size_of((each.ctype, len(each.values)) for each in tables + features.tables),
        preprocessing=features.ram,
        steps=tuple(PlannedStep(s.name, s.op, program.ops[s.op].origins) for s in schedule.steps),
        blocks=tuple(blocks.values()),
        state=_size_of(
            (each.input.storage.ctype, each.input.storage.count) for each in schedule.state
        ),
    )
    generated = GeneratedC(module, files, memory, schedule)
    files["CMakeLists.txt"] = render(
        "CMakeLists.txt", generated=generated, needs_libm=bool(signal) or schedule.has_floats
    )
    return generated


def _kernels(schedule: Schedule) -> list[str]:
    used = {kernel.name: kernel for step in schedule.steps for kernel in step.kernels}
    return [render(f"{k.template}.c", name=name, **k.variants) for name, k in used.items()]


def _self_test_files(
    module: str, schedule: Schedule, golden: Sequence[GoldenVector], has_signal: bool
) -> dict[str, str]:
    samples = [{**vector.inputs, **vector.outputs} for vector in golden]
    tables = []
    for port in (*schedule.inputs, *schedule.outputs):
        rows = np.array([sample[port.buffer.name] for sample in samples], port.buffer.dtype)
        tables.append(CTable(f"golden_{port.name}", port.storage.ctype, rows.ravel().tolist()))
    values = {"module": module, "schedule": schedule, "tables": tables, "count": len(golden)}
    values |= {"has_signal": has_signal, "tolerances": _tolerances(schedule, samples)}
    parts = ("golden.h", "selftest.c", "selftest_main.c")
    return {f"{module}_{part}": render(part, **values) for part in parts}


def _tolerances(schedule: Schedule, samples: Sequence[Arrays]) -> dict[str, float]:
    """A float kernel's last bit may move an integer after it by a step, and that spreads."""

    def tolerance(conversion: PortConversion) -> float:
        values = np.array([sample[conversion.real.buffer.name] for sample in samples], np.float32)
        peak = np.abs(values[np.isfinite(values)]).max(initial=0.0)
        grid = conversion.quantized.buffer.encoding
        step = grid.scale if grid and not conversion.is_softmax else 0.0
        return max(_TOLERATED_SHARE * float(peak), _TOLERATED_STEPS * step, _TOLERATED_NOISE)

    return {
        each.real.name: 0.0 if schedule.is_exact else tolerance(each) for each in schedule.exits
    }


def _size_of(arrays: Iterable[tuple[CType, int]]) -> Size:
    sizes = [(count * ctype.bytes, count * ctype.words) for ctype, count in arrays]
    return Size(sum(size for size, _ in sizes), sum(size for _, size in sizes))
