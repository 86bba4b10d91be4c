"""Qualcomm's Hexagon HTP, through its own compiler and emulator in onnxruntime-qnn."""
