"""The files of generated C. docs/generated-c.md describes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Arrays
from npu_workbench.codegen.arena import arena_cells, plan_arena
from npu_workbench.codegen.coverage import node_names
from npu_workbench.codegen.features import Features, generate_features
from npu_workbench.codegen.memory import MemoryPlan, PlannedStep, Size
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.rendering import render
from npu_workbench.codegen.schedule import Schedule, schedule_of
from npu_workbench.codegen.shim import shim_files
from npu_workbench.codegen.steps import CTable
from npu_workbench.data.features import SignalPlan
from npu_workbench.program.program import Program

_NO_FEATURES = Features({}, [], Size(0, 0))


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
    self-test, and with a `signal` plan a function that prepares the input.
    """
    module, schedule = options.module, schedule_of(program, options, labels)
    blocks = plan_arena(schedule)
    cells = arena_cells(blocks.values())
    tables = [table for step in schedule.steps for table in step.tables]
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
    features = generate_features(signal, module) if signal else _NO_FEATURES
    files |= features.files
    if options.shim:
        files |= shim_files(options.shim, module, program, schedule)
    if golden:
        files |= _self_test_files(module, schedule, golden)

    memory = MemoryPlan(
        arena=Size(cells, cells),
        constants=_size_of(tables + features.tables),
        preprocessing=features.ram,
        steps=tuple(PlannedStep(s.name, s.op, program.ops[s.op].origins) for s in schedule.steps),
        blocks=tuple(blocks.values()),
    )
    generated = GeneratedC(module, files, memory, schedule)
    files["CMakeLists.txt"] = render(
        "CMakeLists.txt", generated=generated, needs_libm=bool(signal and signal.spectrum)
    )
    return generated


def _kernels(schedule: Schedule) -> list[str]:
    used = {kernel.name: kernel for step in schedule.steps for kernel in step.kernels}
    return [render(f"{k.template}.c", name=name, **k.variants) for name, k in used.items()]


def _self_test_files(
    module: str, schedule: Schedule, golden: Sequence[GoldenVector]
) -> dict[str, str]:
    samples = [{**vector.inputs, **vector.outputs} for vector in golden]
    tables = []
    for port in (*schedule.inputs, *schedule.outputs):
        rows = np.array([sample[port.buffer.name] for sample in samples], port.buffer.dtype)
        tables.append(CTable(f"golden_{port.name}", port.storage.ctype, rows.ravel().tolist()))
    values = {"module": module, "schedule": schedule, "tables": tables, "count": len(golden)}
    parts = ("golden.h", "selftest.c", "selftest_main.c")
    return {f"{module}_{part}": render(part, **values) for part in parts}


def _size_of(tables: Sequence[CTable]) -> Size:
    return Size(
        bytes=sum(len(table.values) * table.ctype.bytes for table in tables),
        words=sum(len(table.values) * table.ctype.words for table in tables),
    )
