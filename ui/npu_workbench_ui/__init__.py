"""The window. It keeps no results of its own, and imports neither onnx nor onnxruntime."""
