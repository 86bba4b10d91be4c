"""The folder for Qualcomm's AI Runtime SDK (QAIRT) and for eai_builder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx
from onnx import numpy_helper

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.wording import some_of
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.conversion import make_float32
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.placement.verdicts import Placement
from npu_workbench.quantize.exchange.rounded import BIAS_BITS, probability_grids, rounded_network
from npu_workbench.settings.options import Settings
from npu_workbench.targets.enpu import performance
from npu_workbench.targets.enpu.encodings import Encodings
from npu_workbench.targets.enpu.placement import place
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.vendor.files import as_json, frames_of, is_plain_word, rendered
from npu_workbench.targets.vendor.handoff import (
    MODEL,
    README,
    UNCHANGED,
    Build,
    HandOff,
    Handover,
    Rounding,
    SameLayers,
)

ENCODINGS, OLD_ENCODINGS = "encodings-1.0.0.json", "encodings-0.6.1.json"
INPUT_LIST, BACKEND_CONFIG, LPAI_CONFIG = "input_list.txt", "config.json", "lpai.conf"
_RESULTS = "artifacts"
_BACKEND = "${QNN_SDK_ROOT}/lib/x86_64-linux-clang/libQnnLpai.so"
_MOST_FRAMES = 32
_EXECUTION = (
    performance.FPS,
    performance.FTRT_RATIO,
    performance.CLIENT_TYPE,
    performance.AFFINITY,
    performance.CORE_SELECTION,
)


def hand_off(version: str, handover: Handover) -> HandOff:
    has_encodings = not is_prequantized(handover.network)
    files = _with_encodings(handover) if has_encodings else {MODEL: _encoded(handover.network)}
    files |= _inputs(frames_of(handover, _MOST_FRAMES))
    files |= _configuration(version, handover.settings)
    build = _build(handover.precision.scheme.activation_bits, has_encodings)
    files[README] = rendered(
        "enpu/README.md",
        version=version,
        build=build,
        backend=_BACKEND,
        has_encodings=has_encodings,
        encodings=ENCODINGS,
        old_encodings=OLD_ENCODINGS,
        input_list=INPUT_LIST,
        backend_config=BACKEND_CONFIG,
        lpai_config=LPAI_CONFIG,
    )
    expectation = SameLayers(_as_converted) if has_encodings else UNCHANGED
    return HandOff(files, tuple(_about_blocked_nodes(version, handover)), expectation, build)


def _encoded(network: Graph) -> bytes:
    model = to_onnx(network)
    make_float32(model)
    return model.SerializeToString()


def _with_encodings(handover: Handover) -> dict[str, bytes]:
    """The weights lie on their grids already, so Qualcomm's rounding finds the same integers."""
    rounded = rounded_network(handover.network, handover.program)
    fixed = probability_grids(rounded.network.nodes, handover.precision.scheme.activation_bits)
    encodings = Encodings({**fixed, **rounded.activations}, rounded.weights)
    return {
        MODEL: _encoded(rounded.network),
        ENCODINGS: as_json(encodings.version_1_0_0()),
        OLD_ENCODINGS: as_json(encodings.version_0_6_1()),
    }


def _as_converted(files: Mapping[str, bytes]) -> tuple[bytes, dict[str, Rounding]]:
    """The model with its weights rounded as the encodings say, and what those say of the rest."""
    model, encodings = onnx.load_from_string(files[MODEL]), json.loads(files[ENCODINGS])

    def rounding(entry: Mapping[str, Any]) -> Rounding:
        lowest = entry["offset"][0]
        return Rounding(entry["name"], entry["scale"][0], (lowest, lowest + 2 ** entry["bw"] - 1))

    weights = {entry["name"]: rounding(entry) for entry in encodings["param_encodings"]}
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            values = weights[tensor.name].applied_to(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    activations = map(rounding, encodings["activation_encodings"])
    return model.SerializeToString(), {each.name: each for each in activations}


def _inputs(frames: Sequence[Arrays]) -> dict[str, bytes]:
    """The tools read every input as float32. A list without names goes by the inputs' order."""
    names = list(frames[0])
    is_named = len(names) > 1 and all(is_plain_word(name) and "=" not in name for name in names)
    files: dict[str, bytes] = {}
    lines = []
    for index, frame in enumerate(frames):
        paths = {name: f"inputs/{index:03}_{position}.raw" for position, name in enumerate(names)}
        files |= {path: frame[name].astype("<f4").tobytes() for name, path in paths.items()}
        lines.append(" ".join(map(":=".join, paths.items()) if is_named else paths.values()))
    return files | {INPUT_LIST: "".join(f"{line}\n" for line in lines).encode()}


def _configuration(version: str, settings: Settings) -> dict[str, bytes]:
    extensions = {
        "shared_library_path": "libQnnLpaiNetRunExtensions.so",
        "config_file_path": LPAI_CONFIG,
    }
    lpai = {
        "lpai_backend": {"target_env": "adsp", "enable_hw_ver": version},
        "lpai_graph": {"execute": {option.key: option.of(settings) for option in _EXECUTION}},
    }
    return {BACKEND_CONFIG: as_json({"backend_extensions": extensions}), LPAI_CONFIG: as_json(lpai)}


def _build(activation_bits: int, has_encodings: bool) -> Build:
    converted, quantized = f"{_RESULTS}/model.dlc", f"{_RESULTS}/quantized.dlc"
    overrides = f"--quantization_overrides {ENCODINGS}" if has_encodings else ""
    lines = (
        f"qairt-converter --input_network {MODEL} {overrides} --target_backend LPAI "
        f"--output_path {converted}",
        f"qairt-quantizer --input_dlc {converted} --input_list {INPUT_LIST} "
        f"--act_bitwidth {activation_bits} --weights_bitwidth 8 --bias_bitwidth {BIAS_BITS} "
        f"--output_dlc {quantized}",
        f"qnn-context-binary-generator --backend {_BACKEND} --dlc_path {quantized} "
        f"--config_file {BACKEND_CONFIG} --binary_file model_lpai --output_dir {_RESULTS}",
    )
    variables = {"QNN_SDK_ROOT": "the folder of the QAIRT SDK, which holds bin/envsetup.sh"}
    return Build(tuple(tuple(line.split()) for line in lines), variables, _RESULTS)


def _about_blocked_nodes(version: str, handover: Handover) -> Iterator[str]:
    candidate = Candidate.of(handover)
    verdicts = place(f"enpu-{version}", candidate)
    if blocked := [node.label for node, v in verdicts.items() if v.placement is Placement.BLOCKED]:
        yield f"Qualcomm's tools are predicted to refuse the model because of {some_of(blocked)}."
