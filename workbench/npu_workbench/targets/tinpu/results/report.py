"""The offloading report in the compiler's log.

It lists TVM's operators in order and names no node, so the n-th convolution in it is taken for
the n-th of the network, and likewise for dense layers and pools.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tinpu.sites import NpuKind, NpuSite, npu_kind
from npu_workbench.targets.vendor.readback import (
    Observation,
    ResultFile,
    Subject,
    VendorResults,
    of_another_model,
)

_SPELLINGS = {
    "convolutions": ("Conv", "FCONV", "GCONV", "DWCONV", "PWCONV", "PWCONVRES", "conv1d", "conv2d"),
    "transposed convolutions": ("ConvTranspose", "TCONV", "conv1d_transpose", "conv2d_transpose"),
    "dense layers": ("Gemm", "MatMul", "FC", "dense", "matmul", "batch_matmul"),
    "max pools": (
        *("MaxPool", "GlobalMaxPool", "MAXPOOL"),
        *("max_pool1d", "max_pool2d", "global_max_pool2d"),
    ),
    "average pools": (
        *("AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum", "AVGPOOL", "sum", "mean"),
        *("avg_pool1d", "avg_pool2d", "global_avg_pool2d", "adaptive_avg_pool2d"),
    ),
}
"""In ONNX, as a layer of the NPU, and in TVM."""
_FAMILIES = {spelling: family for family, each in _SPELLINGS.items() for spelling in each}
_POOLS = ("max pools", "average pools")
_POINTWISE = (NpuKind.PWCONV, NpuKind.PWCONVRES)

_VIEW = "MODEL PARTITION"
_ROW = re.compile(r"(?<!\w)(\w+) +\[([ X])\]")
_REFUSAL = re.compile(r"\b([A-Z]+) layer NOT offloaded")
_CHANNELS = re.compile(r"\b(?:input|output) \[(?:\d+, *)*(\d{1,9})\]")
_LOGGER = re.compile(r".*\bWARNING\b(?::[\w.]+)?[^A-Za-z]*")
_IN_LIBRARY = (
    "The report shows this layer as offloaded, but for the C28x that means TI's tuned software "
    "routine, not the NPU."
)


@dataclass(frozen=True)
class _Row:
    operator: str
    is_offloaded: bool


@dataclass(frozen=True)
class _Refusal:
    family: str
    channels: tuple[int, ...]
    """In and out, where the warning gives them."""
    reason: str


def has_report(log: ResultFile) -> bool:
    return _VIEW in log.text


def read_report(
    log: ResultFile,
    sites: Sequence[NpuSite],
    subject: Subject,
    is_c28x: bool,
    reading: VendorResults,
) -> None:
    ordered = _as_tvm_visits(sites, subject)
    rows = _rows_of(ordered, log, reading) if has_report(log) else {}
    refusals = list(_refusals(log))
    left_to_sums: set[str] = set()
    for site in ordered:
        row = rows.get(site.layer.head)
        if row and row.is_offloaded:
            reading.observed |= _offloaded(site, row, is_c28x)
            if row.operator == NpuKind.PWCONVRES and not site.residual:
                left_to_sums.add(site.layer.name)
        elif site.layer.kind is Kind.SUM and left_to_sums & {t.name for t in site.layer.inputs}:
            reading.observed |= dict.fromkeys(site.nodes, Observation(Placement.ACCELERATOR))
        elif refusal := next((each for each in refusals if _is_about(each, site)), None):
            refusals.remove(refusal)
            left = Observation(Placement.FALLBACK, refusal.reason)
            reading.observed |= dict.fromkeys(site.nodes, left)
        elif row or (rows and _computes_on_cpu(site, subject)):
            reading.observed |= dict.fromkeys(site.nodes, Observation(Placement.FALLBACK))
    for reason in dict.fromkeys(refusal.reason for refusal in refusals):
        reading.warn(f"The compiler left a layer on the CPU, and it is not clear which: {reason}")


def _family(site: NpuSite) -> str | None:
    return _FAMILIES.get(site.layer.head.op)


def _computes_on_cpu(site: NpuSite, subject: Subject) -> bool:
    """The NPU has no layer for it, and it is more than a change of shape."""
    predicted = subject.predicted.get(site.layer.head)
    return not _family(site) and predicted is not None and predicted.placement.is_refusal


def _offloaded(site: NpuSite, row: _Row, is_c28x: bool) -> dict[Node, Observation]:
    if is_c28x and row.operator == NpuKind.FC:
        return dict.fromkeys(site.nodes, Observation(Placement.SOFTWARE, _IN_LIBRARY))
    inside = site.nodes if row.operator == NpuKind.PWCONVRES else site.layer.nodes
    return {
        node: Observation(Placement.ACCELERATOR if node in inside else Placement.FALLBACK)
        for node in site.nodes
    }


def _as_tvm_visits(sites: Sequence[NpuSite], subject: Subject) -> list[NpuSite]:
    """Depth first from the outputs, each after its operands in their order."""
    writers = {t.name: site for site in sites for node in site.nodes for t in node.writes}
    waiting = [(tensor.name, False) for tensor in reversed(subject.network.outputs)]
    entered: set[Node] = set()
    ordered = []
    while waiting:
        name, is_ready = waiting.pop()
        if is_ready:
            ordered.append(writers[name])
        elif (site := writers.get(name)) and site.layer.head not in entered:
            entered.add(site.layer.head)
            operands = [tensor.name for node in site.nodes for tensor in node.variables]
            waiting += [(name, True), *((operand, False) for operand in reversed(operands))]
    return ordered


def _rows_of(sites: Sequence[NpuSite], log: ResultFile, reading: VendorResults) -> dict[Node, _Row]:
    """Each site's row, by its head."""
    view = log.text.rpartition(_VIEW)[2]
    if not re.search(r"\bOutput\b", view):
        raise InputError(f"{log.path.name} ends in the middle of its offloading report.")
    rows = [_Row(operator, mark == "X") for operator, mark in _ROW.findall(view)]
    # The hand-off spells a Softmax out, with a sum that is no pool.
    sums = [index for index, row in enumerate(rows) if row.operator == "sum"]
    softmaxes = 0 if "softmax" in view else sum(site.layer.head.op == "Softmax" for site in sites)
    for index in sums[::-1][:softmaxes]:
        del rows[index]
    paired = {}
    for family in _SPELLINGS:
        ours = [site for site in sites if _family(site) == family]
        theirs = [row for row in rows if _FAMILIES.get(row.operator) == family]
        counts = f"its count of {family} is {len(theirs)}, and the model's is {len(ours)}"
        if len(ours) == len(theirs):
            for site, row in zip(ours, theirs, strict=True):
                _check_kind(site, row, log)
                paired[site.layer.head] = row
        elif family in _POOLS:  # TVM has many ways to spell these.
            reading.warn(f"The {family} could not be found in {log.path.name}: {counts}.")
        else:
            raise of_another_model(log.path, counts)
    return paired


def _check_kind(site: NpuSite, row: _Row, log: ResultFile) -> None:
    kind = npu_kind(site.layer)
    is_comparable = row.is_offloaded and kind not in (None, NpuKind.DWCONV)
    if is_comparable and (kind in _POINTWISE) != (row.operator in _POINTWISE):
        cause = f"it has a {row.operator} where the model has the {kind} '{site.layer.head.label}'"
        raise of_another_model(log.path, cause)


def _refusals(log: ResultFile) -> Iterator[_Refusal]:
    """Three warnings each: the kind, the layer's sizes, and the limit that it breaks."""
    lines = log.lines
    for number, line in enumerate(lines):
        if (found := _REFUSAL.search(line)) and found[1] in _FAMILIES:
            after = takewhile(
                lambda each: not _REFUSAL.search(each), lines[number + 1 : number + 3]
            )
            told = [_LOGGER.sub("", each, count=1).strip() for each in after if "WARNING" in each]
            sizes = next((each for each in told if "layer config" in each), "")
            reason = " ".join(each for each in told if each != sizes) or f"{found[0]}."
            channels = islice(map(int, _CHANNELS.findall(sizes)), 2)
            yield _Refusal(_FAMILIES[found[1]], tuple(channels), reason)


def _is_about(refusal: _Refusal, site: NpuSite) -> bool:
    if refusal.family != _family(site):
        return False
    ends = (site.source, site.layer.output)
    axis = -1 if site.layer.kind is Kind.DENSE else 1
    ours = tuple(tensor.shape[axis] for tensor in ends if tensor.rank > 1)
    return len(refusal.channels) < 2 or refusal.channels == ours
