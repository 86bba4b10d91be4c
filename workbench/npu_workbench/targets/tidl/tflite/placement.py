"""Predict what TIDL's delegate offloads of a TFLite model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.graph import Graph
from npu_workbench.model.operators import CONVOLUTIONS, GLOBAL_POOLS, POOLS
from npu_workbench.model.tflite.records import Operator, TfliteModel
from npu_workbench.placement.rules import judge
from npu_workbench.placement.verdicts import Verdict, Verdicts, worst
from npu_workbench.settings.options import Settings
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.importer.lists import NodeLists, denied_tail
from npu_workbench.targets.tidl.importer.site import Import, TidlSite
from npu_workbench.targets.tidl.options import PREQUANTIZED, REFINE, SCALE_TYPE, TFLITE
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    DENIED_TYPES,
    MOST_SUBGRAPHS,
    OLD_DENIED_TYPES,
)
from npu_workbench.targets.tidl.releases import rules_line, tools_option
from npu_workbench.targets.tidl.rules import quantized
from npu_workbench.targets.tidl.rules.book import BOOK
from npu_workbench.targets.tidl.socs import Soc
from npu_workbench.targets.tidl.tflite.rules import RULES, DelegateSite, Lists

_SHARED_LAYERS = CONVOLUTIONS | POOLS | GLOBAL_POOLS | {"Resize"}
"""Both importers make the same layers of these, and hold them to the same limits."""


def delegated_model(soc: Soc, network: Graph, settings: Settings) -> TfliteModel | None:
    """What goes to TI's tools as TFLite. None if ONNX does, which carries Refine and fixes."""
    model = network.tflite
    is_quantized = model is not None and model.is_quantized
    if SCALE_TYPE.of(settings) == TFLITE and not is_quantized:
        raise InputError(
            f"{SCALE_TYPE.key}={TFLITE} is for a quantized TFLite file without fixes. Remove it."
        )
    if model is None or is_quantized:
        return model if soc.has_asymmetric_quantization else None
    return None if REFINE.of(settings) else model.with_float_weights()


def route_notices(soc: Soc, candidate: Candidate) -> Iterator[str]:
    if (model := candidate.graph.tflite) is None:
        return
    if delegated_model(soc, candidate.graph, candidate.settings):
        scales = f"It keeps its scales, by scale type {TFLITE}." if model.is_quantized else ""
        yield f"TIDL takes this file through its TFLite delegate. {scales}".strip()
    elif model.is_quantized:
        yield f"The {soc.title} imports no quantized TFLite file, so it is handed over as ONNX."
    else:
        yield (
            f"Refine's result is handed over as ONNX. {REFINE.key}=false hands over the TFLite "
            "file instead, for TI's delegate to calibrate."
        )


def place_delegated(soc: Soc, model: TfliteModel, candidate: Candidate) -> Verdicts:
    from npu_workbench.targets.vendor.tflite import of_origins  # late, as it needs onnx

    found = operator_verdicts(soc, model, candidate)
    return of_origins(candidate.graph, ((op.origins, verdict) for op, verdict in found.items()))


def operator_verdicts(
    soc: Soc, model: TfliteModel, candidate: Candidate
) -> dict[Operator, Verdict]:
    lists, limits = _lists(model, candidate), _layer_verdicts(soc, candidate)

    def verdict_on(operator: Operator, is_late: bool = False) -> Verdict:
        own = judge(DelegateSite(operator, model, lists, is_late), soc.name, RULES.rules)
        verdict = worst([own, *limits[operator.origins]])
        return replace(verdict, warnings=()) if verdict.placement.is_refusal else verdict

    verdicts = {operator: verdict_on(operator) for operator in model.operators}
    most = MOST_SUBGRAPHS.of(candidate.settings)
    for number, subgraph in enumerate(_subgraphs(model, verdicts)):
        for operator in subgraph:
            kept = replace(verdicts[operator], subgraph=number)
            verdicts[operator] = kept if number < most else verdict_on(operator, is_late=True)
    return verdicts


def _layer_verdicts(soc: Soc, candidate: Candidate) -> Mapping[tuple[int, ...], list[Verdict]]:
    settings, graph = candidate.settings, candidate.graph
    # Declared so, dequantized weights count as stored, which they are in the file.
    candidate = replace(candidate, settings={**settings, PREQUANTIZED.key: True})
    tag, line = tools_option(soc).of(settings), rules_line(soc, settings)
    run = Import(candidate, graph, soc.name, tag, line, NodeLists(*[frozenset()] * 4), {})
    verdicts = defaultdict(list)
    for node in graph.nodes:
        if node.op in _SHARED_LAYERS:
            rules = (rule for rule in BOOK.about(node.op) if rule not in quantized.RULES.rules)
            verdicts[node.origins].append(judge(TidlSite(node, run), soc.name, rules, line))
    return verdicts


def denied_numbers(settings: Settings) -> dict[str, int]:
    """TI's tools know an operator type only by its number. Here its name will do too."""
    from npu_workbench.model.tflite.file import enum_names  # late, as it needs onnx

    kinds = enum_names("BuiltinOperator")
    known = {word: number for number, kind in kinds.items() for word in (kind, str(number))}
    for option in (DENIED_TYPES, OLD_DENIED_TYPES):
        for word in option.of(settings):
            if word not in known:
                cause = unknown_name("TFLite operator", word, kinds.values())
                raise InputError(f"{option.key}: {cause}")
    words = DENIED_TYPES.of(settings) + OLD_DENIED_TYPES.of(settings)
    return {kinds[known[word]]: known[word] for word in words}


def _lists(model: TfliteModel, candidate: Candidate) -> Lists:
    settings, names = candidate.settings, [operator.name for operator in model.operators]
    for option in (DENIED_NODES, ALLOWED_NODES):
        for name in set(option.of(settings)).difference(names):
            raise InputError(f"{option.key}: {unknown_name('operator', name, names)}")
    kinds, allowed = denied_numbers(settings), set(ALLOWED_NODES.of(settings))
    denied = {op.name for op in model.operators if ("CUSTOM" if op.is_custom else op.kind) in kinds}
    denied.update(DENIED_NODES.of(settings))
    if allowed and (kinds or denied):
        raise InputError(f"TIDL takes {ALLOWED_NODES.key} or deny lists, not both. Clear one.")
    labels = set(denied_tail(settings, candidate.graph))
    origins = {node.origins for node in candidate.graph.nodes if node.label in labels}
    return Lists(denied, allowed, {op.name for op in model.operators if op.origins in origins})


def _subgraphs(
    model: TfliteModel, verdicts: Mapping[Operator, Verdict]
) -> Iterator[list[Operator]]:
    """As TFLite forms them: the two sides take turns, and each runs all that is ready for it."""
    turns: dict[str, int] = {}
    members = defaultdict(list)
    first_side = bool(model.operators) and verdicts[model.operators[0]].placement.is_refusal
    for operator in model.operators:
        is_refused = verdicts[operator].placement.is_refusal
        turn = max((turns.get(name, 0) for name in operator.inputs), default=0)
        turn += (turn + first_side + is_refused) % 2
        turns.update(dict.fromkeys(operator.outputs, turn))
        if not is_refused:
            members[turn].append(operator)
    return (members[turn] for turn in sorted(members))
