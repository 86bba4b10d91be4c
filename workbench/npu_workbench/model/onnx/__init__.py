"""ONNX files to and from our own graph."""
