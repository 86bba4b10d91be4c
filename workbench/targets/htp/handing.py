"""Compile the quantized model for the HTP, and make the vendor folder of the result."""

from collections.abc import Iterator
from importlib.metadata import version

from npu_workbench.errors import InputError
from npu_workbench.model.graph import Graph
from npu_workbench.placement.verdicts import Placement, Verdicts
from npu_workbench.targets.handoff import MODEL, README, Baseline, Expectation, HandOff, Handover
from npu_workbench.targets.htp.library import CONTEXT_MODEL
from npu_workbench.targets.htp.limits import COMPILE_SECONDS
from npu_workbench.targets.htp.models import quantized_model
from npu_workbench.targets.htp.naming import in_users_words, marked
from npu_workbench.targets.htp.placing import place, read_assignment
from npu_workbench.targets.htp.process import LibraryError
from npu_workbench.targets.htp.socs import Soc
from npu_workbench.targets.htp.tools import compile_for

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


def hand_off(soc: Soc, handover: Handover) -> HandOff:
    network, program = handover.network, handover.program
    seconds = COMPILE_SECONDS.of(handover.settings)
    try:
        compiled = compile_for(soc, quantized_model(marked(network), program), seconds)
    except LibraryError as error:
        words = in_users_words(str(error), network)
        raise InputError(f"Qualcomm's compiler refuses the model.\n{words}") from error
    if not compiled.files:
        raise InputError("No node runs on the HTP, so there is no context binary.")
    expected = place(soc, network, handover.settings)
    readme = _README.format(
        soc=soc, model=MODEL, context=CONTEXT_MODEL, version=version("onnxruntime-qnn")
    )
    return HandOff(
        {MODEL: quantized_model(network, program), **compiled.files, README: readme.encode()},
        tuple(_surprises(network, expected, read_assignment(compiled.assignment, network))),
        Expectation(Baseline.EMULATOR, least_sqnr=20),
        build=None,
    )


def _surprises(network: Graph, expected: Verdicts, found: Verdicts) -> Iterator[str]:
    """Placement was asked with made-up scales, and with no node in float."""
    for node in network.nodes:
        if node in expected and node in found:
            was, now = expected[node].placement, found[node].placement
            if was is not now:
                where = "HTP" if now is Placement.ACCELERATOR else "CPU"
                yield f"As compiled, '{node.label}' runs on the {where}, against its placement."
