"""What a virtual board can run on. The window names these without importing onnx."""

from enum import StrEnum


class Machine(StrEnum):
    HOST = "host"
    QEMU = "qemu"
