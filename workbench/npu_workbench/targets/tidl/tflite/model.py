"""The TFLite model as TI's delegate takes it, and the options that go with it."""

from collections.abc import Iterable

from npu_workbench.model.tflite.file import encode_tflite
from npu_workbench.model.tflite.records import TfliteModel
from npu_workbench.quantize.precision import layers_named
from npu_workbench.settings.options import Value
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.compile_options import CORE_LISTS
from npu_workbench.targets.tidl.handoff.model import TidlModel, listable, renaming_warnings
from npu_workbench.targets.tidl.options import (
    PREQUANTIZED,
    SCALE_TYPE,
    TFLITE,
    WIDE_OUTPUTS,
    WIDE_WEIGHTS,
)
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    DENIED_TYPES,
    OLD_DENIED_TYPES,
)
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.tflite.placement import denied_numbers, operator_verdicts
from npu_workbench.targets.tidl.tflite.rules import DENIED_BY_US
from npu_workbench.targets.vendor.handoff import Handover
from npu_workbench.targets.vendor.tflite import of_origins, runs_in_litert


def model_for_delegate(soc: Soc, model: TfliteModel, handover: Handover) -> TidlModel:
    settings, scheme = handover.settings, handover.precision.scheme
    verdicts = operator_verdicts(soc, model, Candidate.of(handover))
    ours = {rule.id for rule in DENIED_BY_US}
    misread = [op.name for op, v in verdicts.items() if ours & {each.rule for each in v.reasons}]
    allowed = ALLOWED_NODES.of(settings)

    def operators_of(layers: Iterable[str]) -> tuple[str, ...]:
        origins = {n for layer in layers_named(layers, handover.layers) for n in layer.origins}
        listed = (op for op in model.operators if origins.intersection(op.origins))
        return tuple(op.name for op in listed if not verdicts[op].placement.is_refusal)

    lists = {
        WIDE_WEIGHTS.key: operators_of(scheme.wide_weights),
        WIDE_OUTPUTS.key: operators_of(scheme.wide_outputs),
        DENIED_NODES.key: ()
        if allowed
        else (*dict.fromkeys((*DENIED_NODES.of(settings), *misread)),),
        ALLOWED_NODES.key: tuple(name for name in allowed if name not in misread),
        **{each.key: operators_of(each.of(settings)) for each in CORE_LISTS},
    }
    lists[DENIED_TYPES.key] = tuple(map(str, denied_numbers(settings).values()))
    lists[OLD_DENIED_TYPES.key] = ()
    handed, renamed = listable(lists, model.tensors)
    model = model.renamed(renamed)
    return TidlModel(
        encode_tflite(model),
        handed,
        runs_in_litert(model, handover, is_users_own=True),
        renaming_warnings(renamed),
        of_origins(handover.network, ((op.origins, each) for op, each in verdicts.items())),
    )


def delegate_options(model: TfliteModel) -> dict[str, Value]:
    """What the file decides, whatever the settings say."""
    return {PREQUANTIZED.key: False} | ({SCALE_TYPE.key: TFLITE} if model.is_quantized else {})
