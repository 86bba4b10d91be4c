"""Recognise the model files of other frameworks, and say how to get ONNX from them."""

from pathlib import Path

_ZIP = b"PK\x03\x04"
_OLD_TORCH_PICKLE = b"\x80\x02\x8a\x0a"
_TORCH_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".torchscript")


def eai_advice(path: Path) -> str | None:
    if path.suffix.lower() != ".eai":
        return None
    return (
        f"{path.name} is in Qualcomm's eAI format, which is closed: only Qualcomm's tools read "
        "it. The source ONNX model is needed. Open that, and compile it for an eNPU target."
    )


def conversion_advice(path: Path, data: bytes) -> str | None:
    suffix, converted = path.suffix.lower(), f"{path.stem}.onnx"
    if converted == path.name:
        converted = f"{path.stem}_converted.onnx"
    if advice := eai_advice(path):
        return advice
    if suffix == ".tflite":
        return f"{path.name} is not a TFLite model: it lacks the format's signature, TFL3."
    is_torch_archive = data.startswith(_ZIP) and b"/data.pkl" in data[:1024]
    if is_torch_archive or data.startswith(_OLD_TORCH_PICKLE) or suffix in _TORCH_SUFFIXES:
        return (
            f"{path.name} is a PyTorch file. In Python, load it into its model, "
            "and export that with an example input:\n"
            f"    torch.onnx.export(model.eval(), (example,), {converted!r}, opset_version=18)"
        )
    return None
