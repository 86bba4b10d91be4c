"""param.yaml and dataset.yaml, with which the apps of TI's Edge AI SDK run a model on a camera.

The keys are those that edgeai-dl-inferer and edgeai-tiovx-apps read. package.py adds the
runtime and the model's path, which depend on the route.
"""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_workbench.base.errors import InputError
from npu_workbench.data.pixels import Raster
from npu_workbench.data.preprocessing import CHANNELS_FIRST, Normalization
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.model.graph import Tensor
from npu_workbench.targets.tidl.compile_options import META_ARCHITECTURE
from npu_workbench.targets.tidl.detection.heads import YOLO, YOLOV8
from npu_workbench.targets.tidl.handoff.route import Route
from npu_workbench.targets.vendor.files import as_yaml, plain_name
from npu_workbench.tasks.catalog import task_of
from npu_workbench.tasks.classification import Classification

_GOLDEN_ANGLE = 0.381966
"""Of a turn. Hues so far apart never repeat."""
_OF_BOXES = {
    "normalized_detections": False,
    "formatter": {"src_indices": [5, 4], "dst_indices": [4, 5]},
}
"""TIDL's layer for a YOLO gives pixels, score and class, and the apps want the class first."""


@dataclass(frozen=True)
class SdkFiles:
    files: dict[str, bytes]
    notes: tuple[str, ...]
    """Where the apps depart from the project or, without files, why they cannot run the model."""


def sdk_files(route: Route) -> SdkFiles:
    try:
        raster, task = _picture(route), _task(route)
    except InputError as error:
        return SdkFiles({}, (str(error),))
    network, steps = route.handover.network, route.handover.preprocessing
    normalization = Normalization.of(steps, raster.channels)
    size, layout = (
        [raster.height, raster.width],
        "NCHW" if raster.layout == CHANNELS_FIRST else "NHWC",
    )
    fraction = steps.crop_fraction if steps.resize == "crop" else 1
    param = {
        "task_type": task,
        "input_dataset": {"name": plain_name(route.handover.model_name)},
        "preprocess": {
            "resize": [round(side / fraction) for side in size],
            "crop": size,
            "data_layout": layout,
            "reverse_channels": steps.channel_order == "bgr",
        },
        "session": {
            "target_device": route.soc.title,
            "artifacts_folder": "artifacts",
            "input_optimization": False,
            "input_mean": np.broadcast_to(normalization.mean, 3).tolist(),
            "input_scale": np.broadcast_to(normalization.scale, 3).tolist(),
            "input_data_layout": layout,
            "input_details": list(map(_details, network.inputs)),
            "output_details": list(map(_details, network.outputs)),
        },
        "postprocess": _OF_BOXES if task == "detection" else {"data_layout": layout},
        "metric": {"label_offset_pred": 0},
    }
    count = network.outputs[0].size if task == "classification" else 0
    dataset = _dataset(task, route.emulation.samples, count)
    files = {"sdk/param.yaml": as_yaml(param), "sdk/dataset.yaml": as_yaml(dataset)}
    return SdkFiles(files, _departures(route, task))


def _picture(route: Route) -> Raster:
    handover, inputs = route.handover, route.handover.network.inputs
    if len(inputs) != 1 or inputs[0].rank != 4 or 3 not in (inputs[0].shape[1], inputs[0].shape[3]):
        raise InputError("They feed a model one colour picture, and this one takes other inputs.")
    readings = handover.calibration.readings.values() if handover.calibration else ()
    if not (handover.preprocessing.normalizes or any(r.profile.pixel_bits for r in readings)):
        raise InputError(
            "They need the mean and scale of the pictures, which prepared arrays do not tell. "
            "Calibrate on a folder of pictures."
        )
    return Raster.of(inputs[0], handover.preprocessing.layout)


def _task(route: Route) -> str:
    network = route.handover.network
    first = network.outputs[0]
    if route.replaced and META_ARCHITECTURE.of(route.settings) in (YOLO, YOLOV8):
        return "detection"
    if not first.is_float and len(squeezed(first.shape)) == 2:
        return "segmentation"
    is_alone = len(network.outputs) == 1
    if is_alone and isinstance(task_of(first.shape, route.emulation.samples), Classification):
        return "classification"
    raise InputError(
        "The workbench sets them up for a row of class scores, a map of class numbers such as "
        "ArgMax gives, or a YOLO with TIDL's detection layer. This model is none of these."
    )


def _details(port: Tensor) -> dict[str, Any]:
    """The hand-off turns every float into float32."""
    kind = "float" if port.is_float else port.dtype
    return {"name": port.name, "shape": list(port.shape), "type": f"tensor({kind})"}


def _dataset(task: str, samples: Samples, count: int) -> dict[str, Any]:
    numbers = range(max(count, len(samples.classes)))
    names = [*samples.classes, *map(str, numbers[len(samples.classes) :])]
    colours = (hsv_to_rgb(number * _GOLDEN_ANGLE % 1, 0.8, 255) for number in numbers)
    return {
        "info": {"description": f"{task} classes"},
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "color_map": [[round(level) for level in colour] for colour in colours],
    }


def _departures(route: Route, task: str) -> tuple[str, ...]:
    own, theirs = (
        route.handover.preprocessing.resize,
        "crop" if task == "classification" else "stretch",
    )
    notes = []
    if own != theirs:
        notes.append(f"The apps {theirs} each picture to size, while the project has resize={own}.")
    if route.is_optimizer_off:
        notes.append(
            "This model must run with onnxruntime's optimizer off, and the apps may leave it on. "
            "Set ORT_DISABLE_ALL where edgeai_dl_inferer makes its session."
        )
    return tuple(notes)
