"""The self-test on emulated processors."""

import pytest

from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import GoldenVector, generate_c
from tests.codegen.programs import every_layer
from tests.codegen.toolchains import STRICT, call, on_cortex_m4, require, write_files
from tests.support.schemes import FINE, SCHEMES

# The C28x's <stdint.h>, for a compiler whose int has 16 bits. What would show the width of this
# processor's own char is forbidden, as the C28x's has 16 bits.
C28X_STDINT = """
typedef int int16_t, int_least8_t;
typedef unsigned uint16_t, uint_least8_t;
typedef long int32_t;
typedef unsigned long uint32_t;
typedef long long int64_t;
typedef int int_has_16_bits[sizeof(int) == 2 ? 1 : -1];
#pragma GCC poison int8_t uint8_t char sizeof double
"""
AVR_MAIN = r"""
#include <avr/io.h>
#include <avr/sleep.h>
#include "model_nn.h"

int main(void)
{
    UCSR0B = 1 << TXEN0;
    for (const char *text = model_self_test() ? "differs\n" : "equal\n"; *text; ++text) {
        loop_until_bit_is_set(UCSR0A, UDRE0);
        UDR0 = *text;
    }
    sleep_mode(); /* with interrupts off, this ends the simulator */
}
"""


def cortex_m4_verdict(folder, program, golden, tuned, flags=("-O2",)):
    require("arm-none-eabi-gcc", "qemu-system-arm")
    generated = generate_c(program, COptions(tuned=tuned), golden=golden)
    write_files(folder, generated.files)
    return on_cortex_m4(folder, [*generated.library, generated.self_test], flags)


@pytest.mark.parametrize(
    ("scheme", "tuned", "flag"),
    [
        ("cpu", True, "-O2"),
        ("cpu", True, "-O0"),
        ("mcu", True, "-Os"),
        ("mcu 4 bits", True, "-O3"),
        ("mcu 2 bits", True, "-O2"),
        ("cpu", False, "-O2"),
    ],
)
def test_the_self_test_passes_on_a_cortex_m4(tmp_path, scheme, tuned, flag):
    console = cortex_m4_verdict(tmp_path, *every_layer(SCHEMES[scheme]), tuned, [flag])
    assert console == "model: passed, equal to the emulator on 2 golden vectors\nexit 0\n"
    listing = call(tmp_path, "arm-none-eabi-objdump", "-d", "firmware.elf")
    assert ("smlad" in listing) == tuned


def test_the_self_test_fails_on_one_wrong_value(tmp_path):
    program, (first, second) = every_layer(SCHEMES["mcu"])
    outputs = {name: values.copy() for name, values in second.outputs.items()}
    outputs[program.outputs[-1]].flat[-1] += 1e-3
    golden = [first, GoldenVector(second.inputs, outputs)]
    console = cortex_m4_verdict(tmp_path, program, golden, tuned=False)
    assert console == "model: FAILED, 1 values differ from the emulator's\nexit 1\n"


@pytest.mark.parametrize(("core", "tuned"), [("cortex-m33", True), ("cortex-m0plus", False)])
def test_it_builds_for_the_other_arm_cores(tmp_path, core, tuned):
    require("arm-none-eabi-gcc")
    write_files(tmp_path, generate_c(every_layer(SCHEMES["mcu"])[0], COptions(tuned=tuned)).files)
    call(tmp_path, "arm-none-eabi-gcc", f"-mcpu={core}", "-O1", *STRICT, "-S", "model_nn.c")
    assert ("smlad" in (tmp_path / "model_nn.s").read_text("utf-8")) == tuned


@pytest.mark.parametrize("scheme", ["mcu", "mcu 4 bits", "mcu 2 bits", "cpu", "fine"])
def test_portable_kernels_need_no_8_bit_type_and_no_32_bit_int(tmp_path, scheme):
    """An AVR stands in for the C28x, which has no free emulator: its int has 16 bits too."""
    require("avr-gcc", "simavr")
    program, golden = every_layer((SCHEMES | {"fine": FINE})[scheme])
    generated = generate_c(program, COptions(), golden=golden)
    write_files(tmp_path, generated.files | {"main.c": AVR_MAIN})
    write_files(tmp_path / "c28x", {"stdint.h": f"#pragma once\n{C28X_STDINT}"})
    compiler = ["avr-gcc", "-mmcu=atmega1284p", "-Os"]
    call(tmp_path, *compiler, *STRICT, "-nostdinc", "-Ic28x", "-c", *generated.library)
    call(tmp_path, *compiler, "main.c", *tmp_path.glob("*.o"), "-o", "firmware.elf")
    assert "equal" in call(tmp_path, "simavr", "-m", "atmega1284p", "firmware.elf")
