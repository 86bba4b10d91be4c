"""The files of the hand-off, and the choice of its routes."""

from collections.abc import Iterator
from dataclasses import replace

from npu_workbench.base.errors import InputError
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.quantize.refine.recalibration import refined_network
from npu_workbench.settings.options import Value
from npu_workbench.targets.tidl import options
from npu_workbench.targets.tidl.handoff.checks import findings_of
from npu_workbench.targets.tidl.handoff.route import Route
from npu_workbench.targets.tidl.handoff.samples import as_npz, stored_samples
from npu_workbench.targets.tidl.handoff.sdk import sdk_files
from npu_workbench.targets.tidl.options import FRAMES, PREQUANTIZED
from npu_workbench.targets.tidl.releases import LINE_11_02, line_of, tools_option
from npu_workbench.targets.tidl.results.log import FATAL_LINES
from npu_workbench.targets.tidl.scheme import recalibrating_settings, tidl_scheme
from npu_workbench.targets.tidl.socs import TDA4VM, Soc
from npu_workbench.targets.vendor.files import as_json, plain_name, rendered
from npu_workbench.targets.vendor.handoff import (
    README,
    Baseline,
    Build,
    Expectation,
    HandOff,
    Handover,
)
from npu_workbench.targets.vendor.readback import inputs_digest

_SCRIPTS = ("compile.py", "infer.py", "package.py", "route.py")
_BUILD = Build(
    commands=(("python3", "compile.py"),),
    variables={"TIDL_TOOLS_PATH": "the tidl_tools folder that TI's setup script made for this SoC"},
    results="artifacts",
)
_FLOAT_FRAMES = _FLOAT_ITERATIONS = 12
"""As in TI's edgeai-tidlrunner."""
_MOST_CALIBRATION_MACS = 100_000_000_000


# The model has the emulator's weights and clips, and lacks only its rounding.
_LIKE_THE_EMULATOR = Expectation(Baseline.EMULATOR, least_sqnr=5)


def hand_off(soc: Soc, handover: Handover) -> HandOff:
    if handover.is_tuned and handover.precision.scheme.calibration.follows_refine:
        return replace(_folder(soc, _as_refined(handover)), expectation=_LIKE_THE_EMULATOR)
    return _folder(soc, handover)


def _as_refined(handover: Handover) -> Handover:
    """TIDL takes 16-bit layers only in a float model, so it gets the one that Refine left."""
    scheme = handover.precision.scheme
    network = refined_network(handover.network, handover.program, handover.precision)
    settings = recalibrating_settings(handover.settings, scheme, len(handover.calibration or ()))
    return replace(
        handover,
        network=network,
        layers=scheme.layers_of(network),
        precision=replace(handover.precision, scheme=tidl_scheme(settings)),
        settings=settings,
        is_tuned=False,
    )


def _folder(soc: Soc, handover: Handover) -> HandOff:
    if handover.calibration is None and not is_qdq(handover.network):
        raise InputError("TIDL calibrates this model itself, and needs calibration data for that.")
    main = Route.of(soc, handover)
    in_float, warnings = None, [*main.model.warnings, *_about_calibration(main)]
    if handover.is_tuned:
        try:
            in_float = _float_route(main)
        except InputError as error:
            warnings.append(f"There is no float route. {error}")
    routes = {"main": main} | ({"float": in_float} if in_float else {})
    samples, sdk = stored_samples(main.emulation, handover.program), sdk_files(main)

    tag = tools_option(soc).of(handover.settings)
    has_new_layout = line_of(tag) >= LINE_11_02
    facts = {
        "tools": tag,
        "soc": soc.key if has_new_layout else _old_key(soc),
        "soc_names": (soc.name, *soc.aliases),
        "stamp": handover.stamp,
        "samples": len(samples),
        "samples_digest": inputs_digest(samples),
        "fatal_lines": FATAL_LINES.pattern,
        "sdk_notes": sdk.notes,
        "routes": {name: route.facts for name, route in routes.items()},
    }
    readme = rendered(
        "tidl/README.md",
        **facts,
        title=soc.title,
        name=plain_name(handover.model_name),
        has_new_layout=has_new_layout,
        build=_BUILD,
        main=main,
        in_float=in_float,
        has_sdk=bool(sdk.files),
    )
    files = {
        README: readme,
        "handoff.json": as_json(facts),
        "samples/inputs.npz": as_npz(*samples),
        **{script: rendered(f"tidl/{script}") for script in _SCRIPTS},
        **sdk.files,
    }
    for route in routes.values():
        files |= route.files(samples)
    findings = tuple(findings_of(main, in_float))
    return HandOff(files, tuple(warnings), main.model.expectation, _BUILD, findings)


def _float_route(main: Route) -> Route:
    """TI's own calibration at its best. A large model gets fewer iterations, to be emulated too."""
    macs = _FLOAT_FRAMES * sum(work.macs for work in main.emulation.work)
    iterations = min(max(_MOST_CALIBRATION_MACS // max(macs, 1), 1), _FLOAT_ITERATIONS)
    changes: dict[str, Value] = {
        options.REFINE.key: False,
        PREQUANTIZED.key: False,
        FRAMES.key: main.settings.get(FRAMES.key, _FLOAT_FRAMES),
        options.ITERATIONS.key: main.settings.get(options.ITERATIONS.key, iterations),
    }
    if main.soc.has_asymmetric_quantization:
        changes[options.SCALE_TYPE.key] = options.ASYMMETRIC
        changes[options.ACCURACY_LEVEL.key] = options.EXTREMES
    return Route.of(main.soc, main.handover.with_settings(changes), "-float")


def _old_key(soc: Soc) -> str:
    return "am68pa" if soc is TDA4VM else soc.name


def _about_calibration(route: Route) -> Iterator[str]:
    handover, wanted = route.handover, FRAMES.of(route.settings)
    samples = handover.calibration
    if is_qdq(handover.network):
        if not (route.tflite or PREQUANTIZED.of(route.settings)):
            yield f"The model is quantized already. Set {PREQUANTIZED.key}=1, or TIDL refuses it."
    elif samples and samples.is_random:
        yield "The inputs are random, so the compiled model will be good only for timing."
    elif samples and len(samples) < wanted and not handover.is_tuned:
        count = len(samples)
        yield f"{FRAMES.key} is lowered to {count}, which is all that the calibration data holds."
