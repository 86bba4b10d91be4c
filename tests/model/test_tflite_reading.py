"""Opening TFLite files: what the user sees, cuts and shapes, real files, and damaged ones."""

import sys

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert")

import flatbuffers

import npu_workbench as npu
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.inputs import ShapesNeeded
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.model.reader import read_file
from npu_workbench.model.tflite import file
from npu_workbench.model.tflite.file import decode_tflite, encode_tflite, schema
from npu_workbench.model.tflite.reader import read_tflite
from tests.support.tflite import Lite, grid, in_litert, interpreter_of


def classifier(open_axes=()):
    net = Lite((1, 8, 6, 3), open_axes=open_axes)
    net.conv(3, 4, fused_activation_function="RELU6", stride_h=2, stride_w=2)
    net.add("MEAN", [1, 2], table="Reducer")
    net.add("FULLY_CONNECTED", net.weights(5, 4), net.weights(5), table="FullyConnected")
    return net


def pipeline_of(path, **options):
    return Pipeline(npu.open(path, "cortex-m4", **options))


def read(content):
    return read_tflite(decode_tflite(content, "model.tflite"), {})


def test_the_user_sees_the_files_own_operators_names_and_axes(tmp_path):
    inspection = pipeline_of(classifier().save(tmp_path)).inspection
    assert [(n.op_type, n.name, n.outputs[0].shape, n.detail) for n in inspection.nodes] == [
        ("CONV_2D", "t0", (1, 4, 3, 4), "3×3 s2, 3 → 4, RELU6"),
        ("MEAN", "t1", (1, 4), ""),
        ("FULLY_CONNECTED", "t2", (1, 5), "4 → 5"),
    ]
    assert [(n.macs, n.parameters) for n in inspection.nodes] == [(1296, 112), (0, 0), (20, 25)]
    assert [verdict.placement for verdict in inspection.verdicts] == ["software"] * 3


def test_the_signature_decides_and_not_the_name(tmp_path):
    path = classifier().save(tmp_path, name="model.onnx")
    assert read_file(path, {}).written.nodes[0].op_type == "CONV_2D"
    (tmp_path / "text.tflite").write_text("This is no model.")
    with pytest.raises(InputError, match=r"text\.tflite is not a TFLite model"):
        read_file(tmp_path / "text.tflite", {})


def test_a_cut_gives_the_files_own_tensor_and_a_file_that_litert_runs(tmp_path):
    net, x = classifier(), np.float32(np.random.default_rng(0).normal(size=(1, 8, 6, 3)))
    network = pipeline_of(net.save(tmp_path), settings={"cut_outputs": "t0"}).network
    expected = in_litert(interpreter_of(net.content("t0")), x)["t0"]
    np.testing.assert_allclose(float_session(network)({"x": x})["t0"], expected, atol=1e-5)
    handed_on = in_litert(interpreter_of(encode_tflite(network.tflite)), x)
    np.testing.assert_array_equal(handed_on["t0"], expected)


def test_a_custom_operator_is_shown_with_the_cut_that_avoids_it(tmp_path):
    net = classifier()
    net.add("TFLite_Detection_PostProcess", count=2)
    inspection = pipeline_of(path := net.save(tmp_path)).inspection
    assert inspection.nodes[3].op_type == "TFLite_Detection_PostProcess"
    assert inspection.verdicts[3].placement == "fallback"
    assert inspection.notices[0].endswith("set cut_outputs=t2")
    cut = pipeline_of(path, settings={"cut_outputs": "t2"}, calibration=np.ones((4, 8, 6, 3)))
    assert cut.inspection.verdicts[3].placement == "cut"
    assert cut.program.outputs == ("t2",)


def test_open_sizes_are_asked_for_and_reach_the_file_that_is_handed_on(tmp_path):
    path = classifier(open_axes=(0, 1, 2)).save(tmp_path)
    with pytest.raises(ShapesNeeded):
        read_file(path, {})
    reading = read_file(path, {"x": (1, 20, 10, 3)})
    assert reading.written.nodes[0].output.shape == (1, 10, 5, 4)
    assert reading.parsed.graph.tflite.tensors["t0"].shape == (1, 10, 5, 4)


def test_tensors_without_names_or_with_the_same_get_their_own():
    root = schema().ModelT.InitFromPackedBuf(classifier().content())
    for index, tensor in enumerate(root.subgraphs[0].tensors):
        tensor.name = None if index % 2 else "same"
    names = [node.label for node in read(packed(root)).written.nodes]
    assert len(set(names)) == 3


def test_weights_of_four_bits_are_unpacked():
    net = Lite((1, 2))
    net.add("FULLY_CONNECTED", net.constant(np.int8([0x7F, -0x7E]), grid(0.5)), "")
    root = schema().ModelT.InitFromPackedBuf(encode_tflite(net.model()))
    weights = root.subgraphs[0].tensors[1]
    weights.type, weights.shape = schema().TensorType.INT4, [2, 2]
    assert read(packed(root)).written.nodes[0].inputs[1].value.tolist() == [[-1, 7], [2, -8]]


def test_without_litert_the_message_has_the_install_command(tmp_path, monkeypatch):
    path = classifier().save(tmp_path)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    monkeypatch.setattr(file, "schema", file.schema.__wrapped__)
    with pytest.raises(InputError, match=r"need LiteRT.*pip install"):
        read_file(path, {})


def packed(root):
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def set_to(part, index, field, value):
    return lambda graph: setattr(getattr(graph, part)[index], field, value)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (set_to("tensors", 1, "shape", [4, 3, 3, 4]), "4×3×3×4 float32, but has 432 bytes"),
        (set_to("tensors", 1, "buffer", 99), "there is no buffer 99"),
        (set_to("tensors", 0, "shape", [1, 2**15, 2**15, 3]), "elements, and the limit is"),
        (set_to("tensors", 0, "shape", [1] * 40), "40 axes, and the limit is 32"),
        (set_to("tensors", 0, "shape", [1, 8, 6, 2]), "CONV_2D operator 't0' is not valid"),
        (set_to("operators", 0, "inputs", [0, 77, 2]), "there is no tensor 77"),
        (set_to("operators", 0, "inputs", [0]), "input 1 is missing"),
        (set_to("operators", 1, "outputs", [0]), "writes 'x', which has a value already"),
        (set_to("operators", 0, "opcodeIndex", 9), "operator 0 has no type"),
        (lambda graph: graph.operators.reverse(), "which nothing before it produces"),
        (lambda graph: graph.operators.pop(), "gives 't2', which nothing in it produces"),
    ],
)
def test_a_damaged_file_is_refused_with_its_flaw(damage, words):
    root = schema().ModelT.InitFromPackedBuf(classifier().content())
    damage(root.subgraphs[0])
    with pytest.raises(InputError, match=words):
        read(packed(root))


def test_a_small_file_that_lists_one_table_many_times_is_refused():
    class Shared:
        offset = None

        def Pack(self, builder):
            self.offset = self.offset or tensor.Pack(builder)
            return self.offset

    root = schema().ModelT.InitFromPackedBuf(classifier().content())
    tensor = root.subgraphs[0].tensors[0]
    tensor.name = "n" * 10_000
    root.subgraphs[0].tensors += [Shared()] * 1000
    with pytest.raises(InputError, match="lists more than its bytes can hold"):
        read(packed(root))


def test_a_file_that_vela_has_compiled_is_refused():
    net = Lite((1, 4))
    net.add("ethos-u")
    with pytest.raises(InputError, match=r"compiled already.*Open the source model"):
        read(net.content())


def test_changed_and_truncated_bytes_give_a_model_or_a_refusal():
    content, random, refusals = classifier().content(), np.random.default_rng(0), 0
    for trial in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(8, len(content), 3)] = random.integers(0, 256, 3)
        try:
            read(damaged[: random.integers(8, len(content)) if trial < 30 else None].tobytes())
        except InputError:
            refusals += 1
    assert 50 < refusals < 300


def rows_for(name, corpus):
    if name == "sine_int8":
        return np.arange(-128, 128, 8)
    data = {"kws": "kws", "res": "cifar10", "vww": "cifar10", "mni": "mnist"}[name[:3]]
    rows = np.load(corpus / "data" / data / "evaluation.npz")["x"][:25].astype(np.float32)
    if name == "vww_int8":
        rows = rows.repeat(3, axis=1).repeat(3, axis=2)
    if name == "kws_int8":
        return np.rint(rows / 0.5847029 + 83).clip(-128, 127)
    return rows - 128 * name.endswith("int8")


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        *(("resnet8_float", 1e-4), ("kws_hybrid", 0.3), ("mnist_lstm_int8", 11)),
        *(("sine_int8", 0), ("kws_int8", 0), ("vww_int8", 1), ("resnet8_int8", 22)),
    ],
)
def test_a_published_model_answers_as_in_litert(corpus, name, tolerance):
    pipeline = pipeline_of(path := corpus / "tflite" / f"{name}.tflite")
    network, interpreter = pipeline.network, interpreter_of(path.read_bytes())
    engine = Emulator(pipeline.program) if pipeline.is_prequantized else float_session(network)
    (port,), (output,) = network.inputs, network.outputs
    for row in rows_for(name, corpus):
        x = np.reshape(row, port.shape).astype(port.dtype)
        expected, found = (
            in_litert(interpreter, x)[output.name],
            engine({port.name: x})[output.name],
        )
        assert (found.dtype, found.argmax()) == (expected.dtype, expected.argmax())
        assert np.abs(found.astype(float) - expected).max() <= tolerance


def test_a_float_model_with_small_weights_can_be_widened(corpus):
    model = decode_tflite((corpus / "tflite/kws_hybrid.tflite").read_bytes(), "kws")
    widened, x = model.with_float_weights(), rows_for("kws_hybrid", corpus)[:1]
    assert {tensor.dtype for tensor in widened.tensors.values()} == {"float32", "int32"}
    ours = float_session(read_tflite(model, {}).parsed.graph.pruned())({"input_1": x})
    theirs = in_litert(interpreter_of(encode_tflite(widened)), x)
    np.testing.assert_allclose(ours["Identity"], theirs["Identity"], atol=1e-4)


def test_an_lstm_of_one_step_carries_its_state_through_the_samples(tmp_path):
    net = Lite((1, 1, 4))
    for _ in range(2):
        weights, biases = [net.weights(4, 4) for _ in range(8)], [net.weights(4) for _ in range(4)]
        net.add(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            *(*weights, "", "", "", *biases, "", "", net.state(1, 4), net.state(1, 4)),
            table="UnidirectionalSequenceLSTM",
            fused_activation_function="TANH",
        )
    rows, interpreter = (
        np.float32(net.random.normal(size=(64, 1, 4))),
        interpreter_of(net.content()),
    )
    expected = []
    for row in rows:
        interpreter.set_tensor(0, row[None])
        interpreter.invoke()
        expected.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    npu.compile(npu.open(net.save(tmp_path), "cortex-m4", rows), tmp_path / "bundle")
    np.testing.assert_allclose(npu.run(tmp_path / "bundle", rows)[net.last], expected, atol=0.02)


def test_a_quantized_lstm_is_an_integer_layer(corpus):
    inspection = pipeline_of(corpus / "tflite/mnist_lstm_int8.tflite").inspection
    assert {verdict.placement for verdict in inspection.verdicts} == {"software"}
