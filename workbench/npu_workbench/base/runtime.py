"""onnxruntime, set up so that it computes exactly the graph that it is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnxruntime

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError

_FATAL_ONLY = 4
_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"
MACS_WORTH_THREADS = 100_000_000
"""In a smaller graph, waking threads for each op takes longer than they save."""


class OnnxSession:
    def __init__(self, model: bytes, may_reorder: bool = False, one_thread: bool = False) -> None:
        """`may_reorder` is faster, for where sums are exact or their last bit does not matter."""
        options = onnxruntime.SessionOptions()
        # The optimizer reorders arithmetic, which changes results on quantized graphs.
        if not may_reorder:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        if one_thread:
            options.intra_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        # Several sessions take turns, and a spinning idle one would starve the others.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A tensor that names a file would get it from the current folder. Nothing lies in a file.
        options.add_session_config_entry(_EXTERNAL_FOLDER, __file__)
        with _explained():
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"]
            )
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._outputs = [port.name for port in self._session.get_outputs()]

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        results = self.by_position([inputs[name] for name in self._inputs])
        return dict(zip(self._outputs, results, strict=True))

    def by_position(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = dict(zip(self._inputs, inputs, strict=True))
        with _explained():
            return list(self._session.run(self._outputs, feeds))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"onnxruntime cannot run this model: {error}") from error
