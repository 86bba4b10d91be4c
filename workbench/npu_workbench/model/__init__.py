"""ONNX models as plain graphs: reading, shapes, constants, layers and writing."""
