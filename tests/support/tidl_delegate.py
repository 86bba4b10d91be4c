"""A stand-in for TI's tflite_runtime.interpreter, to be imported under that name."""

import json
from pathlib import Path

from ai_edge_litert import interpreter

from tests.support.tidl_provider import COUNTERS, check_options


def load_delegate(library, options):
    return Path(library).name, {key: str(value) for key, value in options.items()}


class Interpreter(interpreter.Interpreter):
    def __init__(self, path, experimental_delegates):
        super().__init__(path)
        ((self.library, self.options),) = experimental_delegates
        self.folder, self.frames = Path(self.options["artifacts_folder"]), 0
        if self.library == "tidl_model_import_tflite.so":
            check_options(self.options)
        else:
            assert self.library == "libtidl_tfl_delegate.so"

    def invoke(self):
        super().invoke()
        self.frames += 1
        if str(self.frames) == self.options.get("advanced_options:calibration_frames"):
            (self.folder / "allowedNode.txt").write_text("0\n1\n")
            (self.folder / "7_tidl_net.bin").write_text(json.dumps(self.options))

    def get_TI_benchmark_data(self):
        return COUNTERS
