"""The folder for edgeai-tidl-tools."""

import io
from collections.abc import Iterator

import numpy as np

from npu_workbench.arrays import Arrays
from npu_workbench.errors import InputError
from npu_workbench.model.qdq_form import is_qdq
from npu_workbench.targets.handoff import MODEL, README, Build, HandOff, Handover
from npu_workbench.targets.handoff_files import as_yaml, frames_of, plain_name, rendered
from npu_workbench.targets.options import Value
from npu_workbench.targets.tidl.handoff_model import TidlModel, model_for_tidl
from npu_workbench.targets.tidl.options import FRAMES, PREQUANTIZED, REFINE, quantization_options
from npu_workbench.targets.tidl.placement_options import MOST_NODES, PLACEMENT_OPTIONS
from npu_workbench.targets.tidl.releases import LINE_11_02, line_of, tools_option
from npu_workbench.targets.tidl.socs import TDA4VM, Soc

CONFIG, SCRIPT = "config.yaml", "compile.py"
_BUILD = Build(
    commands=(("python3", SCRIPT),),
    variables={"TIDL_TOOLS_PATH": "the tidl_tools folder that TI's setup script made for this SoC"},
    results="artifacts",
)


def hand_off(soc: Soc, handover: Handover) -> HandOff:
    if handover.calibration is None and not is_qdq(handover.network):
        raise InputError("TIDL calibrates this model itself, and needs calibration data for that.")
    tag, name = tools_option(soc).of(handover.settings), plain_name(handover.model_name)
    model = model_for_tidl(soc, tag, handover)
    frames = frames_of(handover, FRAMES.of(handover.settings))
    inputs = {f"inputs/{index:03}.npz": _as_npz(frame) for index, frame in enumerate(frames)}
    config = {
        "compile_options": _compile_options(soc, handover, model, len(inputs)),
        "models": {name: {"path": MODEL, "runtime": "onnxrt", "inputs": list(inputs)}},
    }
    has_new_layout = line_of(tag) >= LINE_11_02
    facts = {
        "soc": soc,
        "soc_key": soc.key if has_new_layout else _old_key(soc),
        "tag": tag,
        "has_new_layout": has_new_layout,
        "build": _BUILD,
        "config": CONFIG,
        "name": name,
        "frames": len(inputs),
        "is_tuned": handover.is_tuned,
    }
    files = {
        MODEL: model.encoded,
        README: rendered("tidl/README.md", **facts),
        SCRIPT: rendered(f"tidl/{SCRIPT}", **facts),
        CONFIG: as_yaml(config),
    }
    warnings = (*model.warnings, *_about_calibration(handover, len(inputs)))
    return HandOff(files | inputs, warnings, model.expectation, _BUILD)


def _old_key(soc: Soc) -> str:
    return "am68pa" if soc is TDA4VM else soc.name


def _as_npz(frame: Arrays) -> bytes:
    """TI's loader matches arrays to inputs by their order, so no name has to become a key."""
    buffer = io.BytesIO()
    np.savez(buffer, *frame.values())
    return buffer.getvalue()


def _compile_options(
    soc: Soc, handover: Handover, model: TidlModel, frames: int
) -> dict[str, Value]:
    options = (*quantization_options(soc.has_asymmetric_quantization), *PLACEMENT_OPTIONS)
    values = {each.key: each.of(handover.settings) for each in options if each is not REFINE}
    values |= {**model.lists, FRAMES.key: frames}
    if handover.is_tuned:
        values[PREQUANTIZED.key] = True
    if not values[MOST_NODES.key]:
        del values[MOST_NODES.key]
    return {key: _as_ti_spells_it(value) for key, value in values.items() if value != ()}


def _as_ti_spells_it(value: Value) -> Value:
    if isinstance(value, tuple):
        return ",".join(value)
    return int(value) if isinstance(value, bool) else value


def _about_calibration(handover: Handover, frames: int) -> Iterator[str]:
    settings, samples = handover.settings, handover.calibration
    if is_qdq(handover.network):
        if not PREQUANTIZED.of(settings):
            yield f"The model is quantized already. Set {PREQUANTIZED.key}=1, or TIDL refuses it."
    elif samples and samples.is_random:
        yield "The inputs are random, so the compiled model will be good only for timing."
    elif frames < FRAMES.of(settings) and not handover.is_tuned:
        yield f"{FRAMES.key} is lowered to {frames}, which is all that the calibration data holds."
