"""The folder for TI's neural network compiler for microcontrollers."""

from dataclasses import dataclass
from typing import Any

from npu_workbench.targets.tinpu.handoff_model import is_regression, model_for_ti
from npu_workbench.targets.tinpu.scheme import SKIP_NORMALIZE
from npu_workbench.targets.tinpu.sites import TYPE
from npu_workbench.targets.vendor.files import as_yaml, plain_name, rendered
from npu_workbench.targets.vendor.handoff import MODEL, README, Build, HandOff, Handover

MODELMAKER_CONFIG = "modelmaker.yaml"
_RESULTS = "artifacts"
_FOR_THE_NPU = 2
"""ModelMaker's number for this form of quantization. With any other it compiles for the CPU."""


@dataclass(frozen=True)
class _Core:
    device: str
    """As ModelMaker spells it."""
    mcpu: str
    compiler: str
    root: str
    """The environment variable for the compiler's folder, which ModelMaker reads too."""
    options: str


_CORES = {
    "f28p55x": _Core(
        "F28P55",
        "c28",
        "cl2000",
        "C2000_CG_ROOT",
        "--abi=eabi -O3 --opt_for_speed=5 --c99 -v28 -ml -mt --gen_func_subsections "
        "--float_support=fpu32 -I${C2000_CG_ROOT}/include",
    ),
    "mspm0g5187": _Core(
        "MSPM0G5187",
        "cortex-m0plus",
        "tiarmclang",
        "ARM_LLVM_CGT_PATH",
        "-Os -mcpu=cortex-m0plus -march=thumbv6m -mtune=cortex-m0plus -mthumb -mfloat-abi=soft "
        "-Wno-return-type",
    ),
    "am13e2": _Core(
        "AM13E2",
        "cortex-m33",
        "tiarmclang",
        "ARM_LLVM_CGT_PATH",
        "-DARM_CPU_INTRINSICS_EXIST -mcpu=cortex-m33 -mfloat-abi=hard -mfpu=fpv5-sp-d16 "
        "-mlittle-endian -O3 -Wno-return-type",
    ),
}


def hand_off(device: str, handover: Handover) -> HandOff:
    core, settings, model = _CORES[device], handover.settings, model_for_ti(handover)
    mode, skips = TYPE.of(settings), SKIP_NORMALIZE.of(settings)
    target = _target(mode, skips, model.output_int)
    build = _build(core, target)
    name = plain_name(handover.model_name)
    run_folder = f"data/projects/{name}/run/{name}/compilation"
    readme = rendered(
        "tinpu/README.md",
        core=core,
        build=build,
        name=name,
        config=MODELMAKER_CONFIG,
        run_folder=run_folder,
        is_hard=mode == "hard",
        skip_normalize=skips,
        output_scales=model.expectation.output_scales,
    )
    regresses = is_regression(handover.network, handover.calibration)
    config = _modelmaker(core, name, target, regresses, model.output_int)
    files = {MODEL: model.encoded, README: readme, MODELMAKER_CONFIG: as_yaml(config)}
    # ModelMaker looks for the model where it starts, and opens it from its run's own folder. An
    # absolute path would do for both, but not on another computer.
    files[f"{run_folder}/{MODEL}"] = model.encoded
    return HandOff(files, model.warnings, model.expectation, build)


def _target(mode: str, skip_normalize: bool, output_int: bool) -> str:
    """Where skip_normalize is named at all, ModelMaker switches it on."""
    skipping = " skip_normalize=true" if skip_normalize else ""
    return f"c, ti-npu type={mode}{skipping} output_int={str(output_int).lower()}"


def _build(core: _Core, target: str) -> Build:
    command = (
        "tvmc",
        "compile",
        f"--target={target}",
        f"--target-c-mcpu={core.mcpu}",
        MODEL,
        "-o",
        f"{_RESULTS}/mod.a",
        f"--cross-compiler=${{{core.root}}}/bin/{core.compiler}",
        f"--cross-compiler-options={core.options} -I. -I{_RESULTS}",
    )
    variables = {core.root: f"the folder that holds bin/{core.compiler}, on a path without spaces"}
    return Build((command,), variables, _RESULTS)


def _modelmaker(
    core: _Core, name: str, target: str, is_regression: bool, output_int: bool
) -> dict[str, Any]:
    task = "regression" if is_regression else "classification"
    return {
        "common": {
            "target_module": "timeseries",
            "task_type": f"generic_timeseries_{task}",
            "target_device": core.device,
            "run_name": name,
        },
        "dataset": {"enable": False, "dataset_name": name},
        # ModelMaker's own examples spell it so, and read it as text.
        "data_processing_feature_extraction": {"feature_extraction_name": "None"},
        "training": {
            "enable": False,
            "model_name": name,
            "quantization": _FOR_THE_NPU,
            "auto_quantization": False,
            "output_int": output_int,
        },
        "testing": {},
        # The task's own preset may be for the CPU, as it is for a regression on the AM13E2.
        "compilation": {"enable": True, "model_path": MODEL, "target": target},
    }
