"""Compile the quantized model for the HTP, and make the vendor folder of the result."""

from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain

from npu_workbench.base.errors import InputError
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.placement.verdicts import Verdicts
from npu_workbench.targets.htp.library import CONTEXT_MODEL, Assignment
from npu_workbench.targets.htp.models import before_optimising, labelled, quantized_model
from npu_workbench.targets.htp.placement import place
from npu_workbench.targets.htp.process import LibraryError
from npu_workbench.targets.htp.scheme import COMPILE_SECONDS
from npu_workbench.targets.htp.socs import HtpSoc
from npu_workbench.targets.htp.tools import compile_for
from npu_workbench.targets.vendor.handoff import (
    MODEL,
    README,
    Baseline,
    Expectation,
    HandOff,
    Handover,
)
from npu_workbench.targets.vendor.layer_check import QDQ_LAYERS

_LEAST_SQNR = 15
_README = """\
# Compiled for the HTP of the {soc.name}

| File | Content |
|---|---|
| `{model}` | The quantized model, in QDQ form. Other Qualcomm tools can start from it |
| `{context}` | The model to deploy: an EPContext node for each subgraph, and the CPU's nodes |
| `*.bin` | The QNN context binary. Keep it beside `{context}` |

onnxruntime-qnn {version} compiled it for `soc_model` {soc.soc_model} (HTP {soc.architecture}).
On the device, open `{context}` with onnxruntime's QNN execution provider and the HTP backend,
of the same release or a later one. Qualcomm's libraries are not included.

To run it on Qualcomm's emulator:

    npu-workbench run BUNDLE --input DATA -o OUT.npz --engine vendor
"""


def hand_off(soc: HtpSoc, handover: Handover) -> HandOff:
    network, settings = handover.network, handover.settings
    model = quantized_model(labelled(network), handover.program)
    try:
        compiled = compile_for(soc, model, COMPILE_SECONDS.of(settings))
    except LibraryError as error:
        raise InputError(f"Qualcomm's compiler refuses the model.\n{error}") from error
    if not compiled.files:
        raise InputError("No node runs on the HTP, so there is no context binary.")
    readme = _README.format(
        soc=soc, model=MODEL, context=CONTEXT_MODEL, version=version("onnxruntime-qnn")
    )
    return HandOff(
        {MODEL: model, **compiled.files, README: readme.encode()},
        tuple(_surprises(place(soc, network, settings), compiled.assignment)),
        Expectation(Baseline.EMULATOR, _LEAST_SQNR) if is_prequantized(network) else QDQ_LAYERS,
        build=None,
    )


def _surprises(expected: Verdicts, found: Assignment) -> Iterator[str]:
    """Placement was asked with made-up scales, and with no node in float."""
    on_cpu = set(map(before_optimising, found.on_cpu))
    on_htp = set(map(before_optimising, chain(*found.subgraphs)))
    only_on = {"CPU": on_cpu - on_htp, "HTP": on_htp - on_cpu}
    for node, verdict in expected.items():
        where = "HTP" if verdict.placement.is_refusal else "CPU"
        if node.label in only_on[where]:
            yield f"As compiled, '{node.label}' runs on the {where}, against its placement."
