"""How the model is quantized."""

from collections import defaultdict
from collections.abc import Iterator

from npu_workbench.base.wording import byte_text
from npu_workbench.project.data_options import DATA_OPTIONS
from npu_workbench.quantize.scheme import WIDE_BITS
from npu_workbench.report.blocks import Block, Code, Names, Number, Paragraph, Row, Table, facts
from npu_workbench.report.conditions import changed_settings
from npu_workbench.report.findings import Findings
from npu_workbench.settings.options import LayerNames, NameList, setting_text

NO_DATA = "The project has no calibration data, so the model is not quantized"


def settings(findings: Findings) -> Iterator[Block]:
    project, quantization = findings.project, findings.quantization
    if quantization is None:
        yield Paragraph(f"{NO_DATA}. These are the settings that it would have.")
    else:
        data = project.calibration if not findings.inspection.is_prequantized else None
        source = f"It is calibrated on “{data.name}”. " if data else ""
        yield Paragraph(f"{source}The integer weights take {byte_text(quantization.weight_bytes)}.")
        yield from (Paragraph(notice, is_aside=True) for notice in quantization.notices)
        if quantization.tuning and not quantization.tuning.stale:
            yield Paragraph(f"Fine-tuning (emulated): {quantization.tuning.history.summary}")
    if rows := tuple(_settings(findings)):
        yield Table("Settings", "", ("Setting", "Key", "Value", "Default"), rows)
    changed = changed_settings(project)
    lists = [
        (option.label, Names(option.of(changed)))
        for option in project.chip.options
        if isinstance(option, LayerNames) and option.key in changed
    ]
    if lists:
        yield facts("Layer lists", "", *lists)
    yield _widths(findings)


def _settings(findings: Findings) -> Iterator[Row]:
    """Those that were changed, and the common ones that shape the program."""
    project = findings.project
    changed = changed_settings(project)
    effective = {**project.effective_settings, **changed}
    idle = project.chip.numerics.idle_settings(project.settings)
    for option in (*project.chip.options, *DATA_OPTIONS.values()):
        is_common = not (option.is_advanced or option.affects_output or option.affects_placement)
        is_wanted = is_common and option.key in effective and option.key not in idle
        if option.key in DATA_OPTIONS:
            is_wanted = option.key in changed
        elif isinstance(option, NameList):
            continue
        if is_wanted or option.key in changed:
            value, default = map(setting_text, (effective[option.key], option.of({})))
            usual = "the same" if value == default else default or "–"
            yield option.label, Code(option.key), value or "–", usual


def _widths(findings: Findings) -> Table:
    groups = defaultdict(list)
    for layer in findings.inspection.layers:
        groups[layer.weight_bits, layer.output_bits].append(layer.name)
    rows = []
    for (weights, output), names in sorted(groups.items(), key=lambda group: -len(group[1])):
        is_usual = output is not None and WIDE_BITS not in (weights, output) and len(names) > 12
        rows.append(
            (
                f"{weights} bits" if weights else "–",
                f"{output} bits" if output else "float, or as stored",
                Number(f"{len(names):,}", len(names)),
                "" if is_usual else Names(tuple(names)),
            )
        )
    head = ("Weights", "Output", "Layers", "Which")
    return Table("Precision of the layers", findings.inspection.basis, head, tuple(rows))
