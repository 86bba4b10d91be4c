"""The quantized program and the float model, run on a live signal."""
