"""What compiling hands to a front end. None of it needs onnx."""

from dataclasses import dataclass
from pathlib import Path

from npu_workbench.compiler.results import Quantization


@dataclass(frozen=True)
class Compilation:
    quantization: Quantization
    bundle: Path
    files: dict[str, int]
    """Each file's size in bytes, by its path inside the bundle."""
