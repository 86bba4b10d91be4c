"""A target for each SoC that runs TIDL."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from npu_workbench.model.graph import QUANTIZERS, Graph
from npu_workbench.settings.advice import Conflict
from npu_workbench.settings.options import Option, Settings
from npu_workbench.targets.target import Candidate, Device, Numerics, Placer, Target, VendorTools
from npu_workbench.targets.tidl.compile_options import (
    passed_on_options,
    tiling_conflicts,
    unfollowed_options,
)
from npu_workbench.targets.tidl.detection.layer import implied_fixes
from npu_workbench.targets.tidl.fixes import TIDL_FIXES
from npu_workbench.targets.tidl.options import (
    PREQUANTIZED,
    TENSOR_BITS,
    WIDE_OUTPUTS,
    quantization_options,
    recommended_changes,
)
from npu_workbench.targets.tidl.placement import place
from npu_workbench.targets.tidl.placement_options import (
    DENIED_NODES,
    NO_OPTIMIZER,
    PLACEMENT_OPTIONS,
)
from npu_workbench.targets.tidl.releases import sdk_option, tools_option
from npu_workbench.targets.tidl.results.reader import reader_for
from npu_workbench.targets.tidl.rules.book import BOOK
from npu_workbench.targets.tidl.rules.reports import wide_model
from npu_workbench.targets.tidl.scheme import (
    idle_quantization_settings,
    tidl_scheme,
    width_conflicts,
)
from npu_workbench.targets.tidl.socs import AM62A, AM67A, SOCS, Soc
from npu_workbench.targets.tidl.sources import AM67A_REPORT
from npu_workbench.targets.tidl.tflite.placement import delegated_model, route_notices
from npu_workbench.targets.tidl.timing import timing_of
from npu_workbench.targets.tidl.versions import borrowed_rules, check_model, pair, toolchain_of
from npu_workbench.targets.vendor.handoff import HandOff, Handover
from npu_workbench.targets.vendor.toolchain import ImportedSettings, Standing
from npu_workbench.tasks.tail import QUANTIZE_TAIL


def notices(soc: Soc, candidate: Candidate) -> tuple[str, ...]:
    return (
        *borrowed_rules(soc, candidate.settings),
        *_about_versions(soc, candidate),
        *route_notices(soc, candidate),
        *_about_quantizers(soc, candidate),
        *_reported_failures(soc, candidate),
        *unfollowed_options(soc, candidate.settings),
    )


def _about_versions(soc: Soc, candidate: Candidate) -> Iterator[str]:
    graph, settings = candidate.graph, candidate.settings
    tag = tools_option(soc).of(settings)
    pairing = pair(soc, tag, sdk_option(soc).of(settings))
    if pairing.standing is not Standing.VALIDATED:
        yield pairing.explanation
    checks = check_model(tag, graph.opsets.get("", 1), graph.ir_version)
    yield from (check.text for check in checks if check.passes is False)


def _about_quantizers(soc: Soc, candidate: Candidate) -> Iterator[str]:
    if delegated_model(soc, candidate.graph, candidate.settings):
        return
    has_quantizers = any(node.op in QUANTIZERS for node in candidate.graph.nodes)
    is_declared = PREQUANTIZED.of(candidate.settings)
    if has_quantizers and not is_declared:
        yield f"This model is quantized already. TIDL offloads it only with {PREQUANTIZED.key}=1."
    if is_declared and not has_quantizers:
        yield f"{PREQUANTIZED.key} is set, but the model has no scales for TIDL to read."


def _reported_failures(soc: Soc, candidate: Candidate) -> Iterator[str]:
    if soc is AM62A and TENSOR_BITS.of(candidate.settings) == 16:
        yield f"On the AM62A, {wide_model.limit} Source: {wide_model.source}"
    if soc is AM67A and not _is_in_running_order(candidate.graph):
        yield (
            "The file lists nodes before their producers, which is reported to prevent import on "
            f"the AM67A. The hand-off's model has them sorted. Source: {AM67A_REPORT}"
        )


def _is_in_running_order(graph: Graph) -> bool:
    return all(
        min(producer.origins) <= max(node.origins)
        for node in graph.nodes
        for tensor in node.inputs
        if (producer := graph.producers.get(tensor.name)) and producer.origins and node.origins
    )


def _conflicts(settings: Settings) -> list[Conflict]:
    return width_conflicts(settings) + tiling_conflicts(WIDE_OUTPUTS, settings)


def _hand_off(soc: Soc, handover: Handover) -> HandOff:
    from npu_workbench.targets.tidl.handoff.folder import hand_off  # late, as it needs onnx

    return hand_off(soc, handover)


def _read_configuration(
    options: Sequence[Option[Any]], path: Path, model: Path
) -> ImportedSettings:
    from npu_workbench.targets.tidl.handoff.existing import read_configuration  # late, for yaml

    return read_configuration({option.key: option for option in options}, path, model)


def _target(soc: Soc) -> Target:
    options: tuple[Option[Any], ...] = (
        *PLACEMENT_OPTIONS,
        NO_OPTIMIZER,
        *quantization_options(soc.has_asymmetric_quantization),
        *passed_on_options(soc),
    )
    toolchain = replace(toolchain_of(soc), read_configuration=partial(_read_configuration, options))
    return Target(
        name=soc.name,
        title=f"TI {soc.title}",
        family="TI TIDL",
        aliases=soc.aliases,
        options=(toolchain.tools, toolchain.sdk, *options, QUANTIZE_TAIL),
        placer=Placer(
            partial(place, soc),
            rules=BOOK,
            fixes=TIDL_FIXES,
            implied_fixes=implied_fixes,
            notices=partial(notices, soc),
            deny_list=DENIED_NODES,
            takes_fixes=lambda network, settings: not delegated_model(soc, network, settings),
        ),
        numerics=Numerics(
            partial(tidl_scheme, has_asymmetric=soc.has_asymmetric_quantization),
            basis="The emulator follows TIDL's documented scheme. "
            "It has not been compared with TI's tools or a board.",
            idle_settings=idle_quantization_settings,
            combinations=_conflicts,
            recommended=recommended_changes(soc.has_asymmetric_quantization),
        ),
        device=Device(accelerator="C7x-MMA", cpu=soc.cpu, timing=timing_of(soc)),
        vendor=VendorTools(
            hand_off=partial(_hand_off, soc),
            reader=reader_for(toolchain.tools, timing_of(soc).clock),
            toolchain=toolchain,
        ),
    )


TIDL_TARGETS = tuple(map(_target, SOCS))
