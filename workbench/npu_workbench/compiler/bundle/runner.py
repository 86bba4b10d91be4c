"""Data for a bundle, prepared as its calibration data was."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.compiler.bundle.manifest import Bundle
from npu_workbench.data import pixels
from npu_workbench.data.preprocessing import Preprocessing, Profile
from npu_workbench.data.readers.files import unranged_pictures
from npu_workbench.project.data_options import DATA_OPTIONS, preprocessing_of, states_range

_UNRECORDED = Profile(pixel_bits=16)
"""A bundle that does not say what its data was took every picture at levels of 0 to 255."""


def preprocessing_for(bundle: Bundle, data: Path, changes: Mapping[str, object]) -> Preprocessing:
    manifest = bundle.manifest
    for key in changes.keys() - DATA_OPTIONS.keys():
        if key in manifest.settings:
            raise InputError(f"{key} is fixed in the bundle. Compile again to change it.")
        raise unknown_name("data setting", key, DATA_OPTIONS)
    settings = manifest.settings | {k: DATA_OPTIONS[k].parse(v) for k, v in changes.items()}
    steps = replace(preprocessing_of(settings), like=manifest.data or _UNRECORDED)
    if steps.like.pixel_bits or states_range(settings):
        return steps
    if not (pictures := unranged_pictures(data, bundle.program.input_buffers, steps)):
        return steps
    return pixels.with_calibrated_range(steps, *pictures)
