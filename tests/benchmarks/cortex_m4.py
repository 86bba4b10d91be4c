"""Instructions and memory of the generated C on QEMU's Cortex-M4, beside CMSIS-NN's figure.

python -m tests.benchmarks.cortex_m4 [--layers] [COMPILER FLAGS]
"""

import os
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from tests.codegen.toolchains import call, golden_vectors, on_cortex_m4, write_files

INSTRUCTIONS_PER_TICK = 40
CMSIS_NN = 7_630_000
"""The keyword model's nine convolutions alone: CMSIS-NN of July 2026, gcc 12, -Ofast."""
MODELS = {"tiny_kws_float": "kws", "tiny_resnet8_float": "cifar10", "mnist_cntk": "mnist"}

MAIN = r"""
#include <stdio.h>
#include "board.h"
#include "model_nn.h"

enum { DEPTH = 1024, PAINT = 0x5A5A5A5A };

int main(void)
{
    volatile uint32_t *stack;
    __asm__("mov %0, sp" : "=r"(stack));
    for (int i = 1; i <= DEPTH; ++i) stack[-i] = PAINT;
    const uint32_t start = board_ticks();
    const int32_t differences = model_self_test();
    const uint32_t ticks = board_ticks() - start;
    int used = DEPTH;
    while (stack[-used] == PAINT) --used;
    printf("ticks %lu\nstack %d\n", ticks, 4 * used);
    return differences;
}
"""
TIMER = r"""
#include <stdio.h>
#include "board.h"
#define TIMED(name, call) { uint32_t start = board_ticks(); call; \
    printf(#name " %lu\n", board_ticks() - start); }
"""


@dataclass(frozen=True)
class Cost:
    """Of one run. Flash and static RAM are the model's own, without the self-test's."""

    instructions: int
    ram: int
    stack: int
    flash: int
    by_layer: dict[str, int]


def measure(generated, flags=("-O2",), changes=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, generated.files | {"main.c": MAIN} | (changes or {}))
        console = on_cortex_m4(folder, [*generated.library, "main.c"], [*flags, "-save-temps"])
        (model,) = folder.glob("*model_nn.o")
        text, data, bss = map(int, call(folder, "arm-none-eabi-size", model).split()[6:9])
    numbers = {key: int(value) for key, value in map(str.split, console.splitlines())}
    assert numbers.pop("exit") == 0, "The C differs from the emulator."
    stack = numbers.pop("stack")
    counts = {name: ticks * INSTRUCTIONS_PER_TICK for name, ticks in numbers.items()}
    return Cost(counts.pop("ticks"), data + bss, stack, text + data, counts)


def print_layers(generated, flags):
    calls = re.compile(r"^    (step\w+)\([^;]*\)(?=;$)", re.MULTILINE)
    timed = TIMER + calls.sub(r"TIMED(\1, \g<0>)", generated.files["model_nn.c"])
    for name, instructions in measure(generated, flags, {"model_nn.c": timed}).by_layer.items():
        print(f"    {name:<44}{instructions:>12,}")


def main(arguments):
    corpus = Path(os.environ["NPU_WORKBENCH_CORPUS"])
    flags = [word for word in arguments if word != "--layers"] or ["-O2"]
    print(f"{'model':<20}{'kernels':<10}{'instructions':>14}{'RAM':>8}{'stack':>7}{'flash':>9}")
    for model, data in MODELS.items():
        calibration = corpus / "data" / data / "calibration.npy"
        project = Project(corpus / "models" / f"{model}.onnx", "cortex-m4", calibration=calibration)
        program = Pipeline(project).program
        golden = golden_vectors(program, np.load(calibration)[:1])
        for kernels in ("tuned", "portable"):
            generated = generate_c(program, COptions(tuned=kernels == "tuned"), golden=golden)
            cost = measure(generated, flags)
            print(f"{model:<20}{kernels:<10}{cost.instructions:>14,}", end="")
            print(f"{cost.ram:>8,}{cost.stack:>7,}{cost.flash:>9,}")
            if "--layers" in arguments:
                print_layers(generated, flags)
    print(f"{'tiny_kws_float':<20}{'CMSIS-NN':<10}{CMSIS_NN:>14,}  (recorded; convolutions only)")


if __name__ == "__main__":
    main(sys.argv[1:])
