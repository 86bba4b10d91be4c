"""The calls into onnxruntime-qnn. They are made in a `Process`, on the files in its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime

from npu_workbench.base.arrays import Array, Arrays

MODEL = "model.onnx"
CONTEXT_MODEL = "model_ctx.onnx"
CONTEXT_BINARIES = "model_ctx*.bin"
_TRACE = Path("qnn_op_trace.json")


@dataclass(frozen=True)
class Assignment:
    """By the names that nodes have after onnxruntime's optimizer."""

    subgraphs: tuple[tuple[str, ...], ...]
    on_cpu: tuple[str, ...]
    reasons: Mapping[str, str]
    """Not every node on the CPU has one."""


def compile_model(soc_model: int) -> Assignment | None:
    """None if the backend did not start. onnxruntime then gives the CPU all, without a word."""
    import onnxruntime_qnn as qnn

    entries = {
        "session.record_ep_graph_assignment_info": "1",
        "ep.context_enable": "1",
        "ep.context_file_path": CONTEXT_MODEL,
        "ep.context_embed_mode": "0",
    }
    tracing = {"enable_framework_op_trace": "1", "framework_op_trace_dir": "."}
    session = _session(MODEL, soc_model, entries, tracing)
    if not _TRACE.exists():
        return None
    parts = [
        (part.ep_name == qnn.EP_NAME, tuple(node.name for node in part.get_nodes()))
        for part in session.get_provider_graph_assignment_info()
    ]
    refusals = json.loads(_TRACE.read_bytes())["unsupported_nodes"] or ()
    return Assignment(
        subgraphs=tuple(names for is_htp, names in parts if is_htp),
        on_cpu=tuple(name for is_htp, names in parts if not is_htp for name in names),
        reasons={refusal["node_name"]: refusal["reason"] for refusal in refusals},
    )


def emulate(soc_model: int, inputs: Arrays) -> dict[str, Array]:
    session = _compiled_session(soc_model)
    results = session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})
    return dict(zip((port.name for port in session.get_outputs()), results, strict=True))


@cache
def _compiled_session(soc_model: int) -> Any:
    return _session(CONTEXT_MODEL, soc_model, {}, {})


def _session(
    path: str, soc_model: int, entries: Mapping[str, str], provider_options: Mapping[str, str]
) -> Any:
    import onnxruntime_qnn as qnn

    onnxruntime.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == qnn.EP_NAME]
    backend = {"backend_path": qnn.get_qnn_htp_path(), "soc_model": str(soc_model)}
    options = onnxruntime.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    options.add_provider_for_devices(devices, {**backend, **provider_options})
    return onnxruntime.InferenceSession(path, options, enable_fallback=0)
