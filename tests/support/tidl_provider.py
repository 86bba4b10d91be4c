"""A stand-in for the onnxruntime of edgeai-tidl-tools, to be imported under that name.

It behaves as TI documents: it wants an empty folder, and writes in the last calibration run.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace


def get_available_providers():
    return ["TIDLExecutionProvider", "TIDLCompilationProvider", "CPUExecutionProvider"]


class InferenceSession:
    def __init__(self, path, providers, provider_options):
        import onnx  # slow, and most runs end before this

        assert providers == ["TIDLCompilationProvider", "CPUExecutionProvider"]
        self._options, _ = provider_options
        self._folder = Path(self._options["artifacts_folder"])
        assert not list(self._folder.iterdir())
        assert self._options["tidl_tools_path"] in os.environ["LD_LIBRARY_PATH"].split(os.pathsep)
        self._inputs = [port.name for port in onnx.load(path).graph.input]
        self._frames = []

    def get_inputs(self):
        return [SimpleNamespace(name=name) for name in self._inputs]

    def run(self, _, feed):
        self._frames.append({name: feed[name].tolist() for name in self._inputs})
        is_last = len(self._frames) == self._options["advanced_options:calibration_frames"]
        if is_last and not os.environ.get("STAND_IN_FAILS"):
            seen = {"options": self._options, "frames": self._frames, "soc": os.environ["SOC"]}
            (self._folder / "subgraph_0_tidl_net.bin").write_text(json.dumps(seen))
