"""The ports for TI's chips: against stand-ins, and against TI's headers where they are at hand."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.compiler.bundle.writer import compile_bundle
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.project.sources import open_source
from tests.codegen.toolchains import STRICT, call, require
from tests.support.boards import decode

STAND_IN = Path(__file__).parent / "stand_in"
MOTOR = {"skip_normalize": True, "output_int": True, "hop": 32}


def compiled(example, settings, folder, target="f28p55x"):
    project = replace(open_source(f"example:{example}", None), target=target)
    pipeline = Pipeline(project.with_settings(settings | {"ti_shim": True}))
    compile_bundle(pipeline, folder / "bundle")
    return pipeline, folder / "bundle" / "firmware" / target


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    return compiled("motor-fault", MOTOR, tmp_path_factory.mktemp("motor"))


def from_projectspec(port, configuration):
    """The bundle's sources that it links, and the flags for them."""
    (project,) = ElementTree.parse(port / "model.projectspec").getroot()
    paths = [file.get("path") for file in project.iter("file") if "$" not in file.get("path")]
    assert all((port / path).is_file() for path in paths)
    parts = (project, project.find(f"configuration[@name='{configuration}']"))
    options = " ".join(part.get("compilerBuildOptions", "") for part in parts)
    for variable in project.iter("pathVariable"):
        options = options.replace(f"${{{variable.get('name')}}}", variable.get("path"))
    flags = [
        word for word in options.replace("--define=", "-D").split() if word[:2] in ("-D", "-I")
    ]
    return [path for path in paths if path.endswith(".c")], flags


def run_on_stand_in(port, configuration, codes, edit=lambda text: text):
    require("gcc")
    sources, flags = from_projectspec(port, configuration)
    compiler = ["gcc", *STRICT, "-Wno-unused", "-Wno-unused-parameter", f"-I{STAND_IN}", *flags]
    own = ["port.c", "library.c"]
    if not (shared := port / f"{configuration}.o").exists():
        names = ["-Dtvmgen_default_run=computed", "-Dtvmgen_default_finished=was_computed"]
        call(port, "gcc", *names, "-c", "../../c/tvmgen_default.c")
        others = [name for name in sources if name not in own]
        call(port, *compiler, "-r", *others, STAND_IN / "chip.c", "tvmgen_default.o", "-o", shared)
    (port / "edited.c").write_text(edit("".join((port / name).read_text() for name in own)))
    call(port, *compiler, "edited.c", shared, "-lm", "-o", "chip")
    codes.astype(np.uint16).tofile(port / "adc.bin")
    return subprocess.run(port / "chip", cwd=port, capture_output=True, text=True, timeout=60)


def streamed(port):
    block = decode(WorkbenchDecoder(), (port / "uart.bin").read_bytes())
    return block, *np.loadtxt(port / "result.txt").T


@pytest.mark.parametrize(("configuration", "engine"), [("NPU", "library"), ("CPU", "generated C")])
def test_a_motor_goes_from_the_adc_to_the_emulators_decisions(motor, configuration, engine):
    pipeline, port = motor
    folder, plan = pipeline.project.evaluation, pipeline.signal_plan
    tables = [folder / name / "vibration.csv" for name in ("healthy", "bearing")]
    signal = np.concatenate([np.loadtxt(t, delimiter=",", skiprows=1)[:512] for t in tables])
    codes = np.rint((signal + 4) * 512).clip(0, 4095)
    assert run_on_stand_in(port, configuration, codes).returncode == 0

    emulator, (buffer,) = Emulator(pipeline.program), pipeline.program.input_buffers
    windows = [codes[at : at + plan.window] / 512 - 4 for at in range(0, 1025 - plan.window, 32)]
    feeds = [{buffer.name: np.float32(plan(each)).reshape(buffer.shape)} for each in windows]
    expected = np.concatenate([scores for feed in feeds for scores in emulator(feed).values()])
    block, dac, pin = streamed(port)
    assert block.health.device.endswith(engine)
    np.testing.assert_array_equal(block.inferences.outputs, expected)
    np.testing.assert_allclose(np.diff(block.inferences.times), 32 / 1000)
    decisions = expected.argmax(axis=1)
    assert (decisions[0], decisions[-1]) == (0, 3)
    np.testing.assert_allclose(dac, (decisions + 1) / 4 * 4095, atol=0.5)
    np.testing.assert_array_equal(pin, decisions == 0)


def test_a_ramp_at_the_adc_gives_a_sine_at_the_dac(tmp_path):
    _, port = compiled("sine", {}, tmp_path)
    codes = np.arange(0, 4096, 64)
    assert run_on_stand_in(port, "NPU", codes).returncode == 0
    volts = (streamed(port)[1] / 4095 * 2 - 1) * 1.25
    np.testing.assert_allclose(volts, np.sin(2 * np.pi * codes / 4096), atol=0.1)


@pytest.mark.parametrize(
    ("pattern", "replacement", "complaint"),
    [
        (r"Device_init\(\);", "", "Device_init must come first"),
        (r"(Device_init\(\);)(.*?NPU_enableInterrupt\(\);)", r"\2\1", "must come first"),
        (r"Interrupt_initModule\(\);", "", "PIE must be set up"),
        (r"Interrupt_initVectorTable\(\);", "", "no vector table"),
        (r"(Interrupt_initModule\(\);)(.*?)(Interrupt_enableGlobal\(\);)", r"\3\1\2", "are off"),
        (r"NPU_enableInterrupt\(\);", "", "never finish"),
        (r"!tvmgen_default_finished", "0", "before tvmgen_default_finished"),
        (r"Interrupt_clearACKGroup\(\w+\);", "", "holds the ADC back"),
        (r"CPUTimer_enableInterrupt\(\w+\);", "", "nothing is converted"),
    ],
)
def test_the_stand_ins_notice_a_missing_or_misplaced_step(motor, pattern, replacement, complaint):
    def edit(text):
        return re.sub(pattern, replacement, text, flags=re.DOTALL)

    assert complaint in run_on_stand_in(motor[1], "NPU", np.zeros((999, 3)), edit).stdout


def test_the_npu_build_links_what_tis_library_needs(motor):
    port = motor[1]
    spec, memory = ((port / name).read_text() for name in ("model.projectspec", "memory.cmd"))
    assert spec.count("-lmod.a") == 1
    assert all(part in spec for part in ("--abi=eabi", "f28p55x_npu.c", "driverlib.lib"))
    regions = dict(re.findall(r"(\w+) *: origin = (\w+)", memory))
    homes = {
        name: int(regions[home], 16) for name, home in re.findall(r"(\S+tvm) : > (\w+)", memory)
    }
    assert homes == {".bss.noinit.tvm": 0xC000, ".rodata.tvm": 0x80002}


def test_a_later_compile_keeps_the_pins(motor, tmp_path):
    shutil.copytree(motor[1].parents[1], tmp_path / "bundle")
    pins = tmp_path / "bundle/firmware/f28p55x/pins.h"
    pins.write_text(edited := pins.read_text().replace("{6, 2, 9,", "{2, 6, 9,"))
    compiled("sine", {}, tmp_path)
    assert pins.read_text() == edited
    assert "{2, 6, 9," in edited


def sdk_in(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


C28X_STDINT = """
#pragma once
typedef unsigned short uint16_t, uint_least8_t;
typedef short int16_t;
typedef unsigned uint32_t;
typedef int int32_t;
typedef unsigned long long uint64_t;
typedef long long int64_t;
typedef unsigned long uintptr_t;
#define UINT32_MAX 0xFFFFFFFFU
#define __interrupt
#define __cregister
#define __byte(array, index) (array)[index]
#define __byte_peripheral_32(address) (*(address))
"""


def test_each_driverlib_call_agrees_with_c2000ware(motor, tmp_path):
    """GCC reads TI's headers for names and types, once it is told the C28x's own words."""
    sdk, port = sdk_in("C2000WARE"), motor[1]
    (tmp_path / "stdint.h").write_text(C28X_STDINT)
    folders = (sdk / "driverlib/f28p55x/driverlib", sdk / "device_support/f28p55x/common/include")
    words = [f"-I{tmp_path}", "-D__TMS320C28XX__", "-D__TI_EABI__"]
    flags = [*from_projectspec(port, "CPU")[1], *(f"-isystem{folder}" for folder in folders)]
    call(port, "gcc", *STRICT, "-Wenum-conversion", "-fsyntax-only", *words, *flags, "port.c")


def test_the_mspm0_port_links_with_its_sdk(tmp_path):
    sdk = sdk_in("MSPM0_SDK") / "source"
    require("arm-none-eabi-gcc")
    _, port = compiled("motor-fault", MOTOR, tmp_path, "mspm0g5187")
    sources, flags = from_projectspec(port, "CPU")
    device = sdk / "ti/devices/msp/m0p"
    call(
        port,
        *("arm-none-eabi-gcc", "-mcpu=cortex-m0plus", "-mthumb", "-O2", *STRICT, *flags),
        *(f"-isystem{sdk}", f"-isystem{sdk}/third_party/CMSIS/Core/Include", "-Wno-pedantic"),
        *(*sources, device / "startup_system_files/gcc/startup_mspm0g518x_gcc.c"),
        *(sdk / "ti/driverlib/lib/gcc/m0p/mspm0g518x/driverlib.a", "-lm", "-nostartfiles"),
        *(
            f"-T{device}/linker_files/gcc/mspm0g5187.lds",
            "--specs=nano.specs",
            "--specs=nosys.specs",
        ),
    )
