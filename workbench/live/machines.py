"""What a virtual board can run on. The window names these without importing onnx."""

from enum import StrEnum


class Machine(StrEnum):
    HOST = "host"
    QEMU = "qemu"

    @property
    def title(self) -> str:
        return "This computer" if self is Machine.HOST else "Cortex-M4 in QEMU"
