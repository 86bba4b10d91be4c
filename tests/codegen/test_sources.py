"""The generated files, as a firmware engineer meets them."""

import pickle
import subprocess
import sys
from itertools import combinations, islice

import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.codegen.coverage import NotCovered
from npu_workbench.codegen.host import HostProgram, run_self_test
from npu_workbench.codegen.options import COptions, TvmShim
from npu_workbench.codegen.sources import generate_c
from npu_workbench.codegen.syntax import identifier
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.engines.emulator import Emulator
from tests.codegen.programs import every_layer, random_programs, with_vectors
from tests.codegen.toolchains import STRICT, call, require, write_files
from tests.support.nets import Net
from tests.support.projects import program_of, project_of
from tests.support.schemes import SCHEMES

AWKWARD_NAMES = [
    *('a "quoted" */ name', "/* open", "ends in \\", "trigraph ??/", "two\n#error lines"),
    *("../../up", "卷积", "свёртка", "\u202eflipped", "{{ 1 + 1 }}", "%s %n", "int", "9", "NULL"),
    *("Same", "same", "same!", "long" * 500, "weights"),
]


def small_net(width=4):
    net = Net((1, 8))
    net.dense(width)
    return net


def renamed_input(net, name):
    net.inputs[0].name = net.nodes[0].input[0] = name
    return net


def test_names_stay_harmless(sanitized):
    net = Net((1, 3))
    outputs = [net.dense(3, name=name) for name in AWKWARD_NAMES]
    program, golden = with_vectors(net, SCHEMES["mcu"], outputs)
    generated = generate_c(program, COptions(shim=TvmShim()), labels=AWKWARD_NAMES, golden=golden)
    assert "passed" in run_self_test(generated)
    assert all(text.isascii() for text in generated.files.values())
    assert "/* Dense: 'a \"quoted\" <U+002A>/ name' */" in generated.files["model_nn.c"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("functional_1/average_pooling2d/AvgPool", "1_average_pooling2d_avgpool"),
        ("x" * 40, "x" * 32),
        ("a/" + "x" * 32, "x" * 32),
    ],
)
def test_a_long_name_keeps_its_last_whole_words(text, name):
    assert identifier(text) == name


@pytest.mark.parametrize(
    ("name", "member"),
    [("onnx::Add_0", "onnx__Add_0"), ("int", "in_int"), ("9", "in_9"), ("*/ 入", "in_unnamed")],
)
def test_the_shim_spells_an_input_as_ti_does_where_c_allows(tmp_path, name, member):
    require("gcc")
    net = small_net()
    rows = net.rows()
    program = program_of(renamed_input(net, name), SCHEMES["mcu"], rows)
    generated = generate_c(program, COptions(shim=TvmShim()))
    assert f"void *{member};" in generated.files["tvmgen_default.h"]
    write_files(tmp_path, generated.files)
    call(tmp_path, "gcc", *STRICT, "-fsyntax-only", *generated.library)


@pytest.mark.parametrize("name", ["", "2fast", "../up", "a b", "model\n", "модель", "x" * 33])
def test_a_module_name_must_suit_c_and_files(name):
    for record in (COptions, TvmShim):
        with pytest.raises(InputError, match="cannot name a C module"):
            record(module=name)


@pytest.mark.parametrize("integer_input", [False, True])
@pytest.mark.parametrize("integer_output", [False, True])
def test_firmware_written_for_ti_s_library_runs_on_the_shim(
    sanitized, integer_input, integer_output
):
    program = program_of(small_net(), SCHEMES["mcu"], small_net().rows())
    row, (name,) = np.linspace(-1.75, 1.75, 8, dtype=np.float32)[None], program.outputs
    integers = program.integer_form(name).name
    expected = Emulator(program, [integers])({"x": row})[integers if integer_output else name]
    normalised = "floorf((real + tvmgen_default_bias_data[0]) * tvmgen_default_scale_data[0])"
    main = f"""
        #include <math.h>
        #include <stdio.h>
        #include "tvmgen_default.h"
        int main(void) {{
            {"int8_t" if integer_input else "float"} x[8];
            {"int8_t" if integer_output else "float"} y[4];
            for (int i = 0; i < 8; ++i) {{
                float real = -1.75f + 0.5f * i;
                x[i] = {normalised if integer_input else "real"};
            }}
            struct tvmgen_default_inputs inputs = {{.x = x}};
            struct tvmgen_default_outputs outputs = {{.output = y}};
            if (tvmgen_default_run(&inputs, &outputs) || !tvmgen_default_finished) return 1;
            for (int i = 0; i < 4; ++i) printf("%.17g ", (double)y[i]);
        }}
    """
    shim = TvmShim(integer_input=integer_input, integer_output=integer_output)
    generated = generate_c(program, COptions(shim=shim))
    printed = HostProgram(generated.files | {"main.c": main}, [*generated.library, "main.c"]).run()
    assert list(map(float, printed.split())) == expected.ravel().tolist()


def test_the_shim_gives_probabilities_as_floats_beside_integer_outputs(tmp_path):
    require("gcc")
    net = small_net()
    outputs = [net.last, net.add("Softmax")]
    program = program_of(net, SCHEMES["mcu"], net.rows(), outputs)
    generated = generate_c(program, COptions(shim=TvmShim(integer_output=True)))
    assert "void *output0; /* int_least8_t[1][4] */" in generated.files["tvmgen_default.h"]
    assert "void *output1; /* float[1][4] */" in generated.files["tvmgen_default.h"]
    assert "(out_softmax1_out, outputs->output1);" in generated.files["tvmgen_default.c"]
    write_files(tmp_path, generated.files)
    call(tmp_path, "gcc", *STRICT, "-fsyntax-only", *generated.library)


def test_two_models_link_together_through_cmake(tmp_path):
    require("cmake", "make", "gcc")
    for module, width in (("first", 4), ("Second", 6)):
        program, golden = with_vectors(small_net(width), SCHEMES["cpu"])
        signal = plan_signal(program.input_buffers[0], 1, 0, Preprocessing(features="fft"))
        generated = generate_c(program, COptions(module), golden=golden, signal=signal)
        write_files(tmp_path / module, generated.files)
    project = """
        cmake_minimum_required(VERSION 3.13)
        project(both C)
        add_subdirectory(first)
        add_subdirectory(Second)
        add_executable(both main.c)
        target_link_libraries(both first_nn Second_nn)
    """
    main = """
        #include "first_features.h"
        #include "first_nn.h"
        #include "Second_nn.h"
        int main(void) {
            float window[FIRST_WINDOW_LENGTH] = {0}, input[FIRST_IN_X_SIZE];
            const int shape[SECOND_OUT_GEMM0_OUT_RANK] = SECOND_OUT_GEMM0_OUT_SHAPE;
            first_features(window, input);
            return first_self_test() || Second_self_test() || shape[1] != 6;
        }
    """
    write_files(tmp_path, {"CMakeLists.txt": project, "main.c": main})
    call(tmp_path, "cmake", "-B", "build")
    call(tmp_path, "cmake", "--build", "build")
    call(tmp_path, tmp_path / "build" / "both")
    assert "100% tests passed" in call(tmp_path / "build" / "first", "ctest")


def test_float_layers_are_refused_by_name(tmp_path):
    net = small_net()
    net.add("Hardmax", name="pick")
    net.dense(2)
    net.add("Trilu", name="mask it")
    pipeline = Pipeline(project_of(net, tmp_path, "f28p55x"))
    labels = [node.label for node in pipeline.inspection.nodes]
    with pytest.raises(NotCovered, match=r"'pick' \(Hardmax\), 'mask it' \(Trilu\)") as refusal:
        generate_c(pipeline.program, COptions(), labels=labels)
    assert pickle.loads(pickle.dumps(refusal.value)).origins == (1, 3)
    with pytest.raises(NotCovered, match="the node that writes 'pick_out"):
        generate_c(pipeline.program, COptions())


def test_only_the_kernels_in_use_are_written():
    program = program_of(small_net(), SCHEMES["mcu"], small_net().rows())
    kernels = generate_c(program, COptions()).files["model_kernels.h"]
    assert kernels.count("static void") == 1
    assert "int64_t" not in kernels


@pytest.mark.parametrize(
    ("scheme", "size", "words"),
    [("mcu", 512, 512), ("mcu 4 bits", 256, 128), ("mcu 2 bits", 128, 64)],
)
def test_narrow_weights_are_packed(scheme, size, words):
    program = program_of(small_net(64), SCHEMES[scheme], small_net().rows())
    constants = generate_c(program, COptions()).memory.constants
    # Beside the 512 weights: three numbers for each of 64 channels.
    assert (constants.bytes - 64 * 12, constants.words - 64 * 6) == (size, words)


def test_the_plan_states_what_the_compiler_allocates(tmp_path):
    require("arm-none-eabi-gcc")
    generated = generate_c(every_layer(SCHEMES["mcu 4 bits"])[0], COptions(tuned=True))
    write_files(tmp_path, generated.files)
    call(tmp_path, "arm-none-eabi-gcc", "-mcpu=cortex-m4", "-c", "model_nn.c")
    rows = map(str.split, call(tmp_path, "arm-none-eabi-nm", "-S", "model_nn.o").splitlines())
    data = [(int(row[1], 16), row[2], row[3]) for row in rows if len(row) == 4]
    assert sum(size for size, kind, _ in data if kind in "bd") == generated.memory.arena.bytes
    tables = [size for size, kind, name in data if kind == "r" and "." not in name]
    assert sum(tables) == generated.memory.constants.bytes


def test_blocks_that_coexist_never_overlap():
    for program, _ in islice(random_programs(SCHEMES["cpu"], 0), 20):
        plan = generate_c(program, COptions(tuned=True)).memory
        assert max(block.offset + block.size for block in plan.blocks) == plan.arena.bytes
        for a, b in combinations(plan.blocks, 2):
            is_apart = a.offset + a.size <= b.offset or b.offset + b.size <= a.offset
            assert is_apart or a.last < b.first or b.last < a.first


def test_a_chain_needs_room_for_two_tensors_only():
    net = Net((1, 100))
    for _ in range(6):
        net.dense(100)
        net.add("Reshape", [1, 100])
    plan = generate_c(program_of(net, SCHEMES["mcu"], net.rows()), COptions()).memory
    assert plan.arena.bytes == 200
    assert [step.origins for step in plan.steps[1:-1]] == [(0,), (2,), (4,), (6,), (8,), (10,)]


def test_generating_needs_no_onnx():
    script = "import sys, npu_workbench.codegen.host; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
