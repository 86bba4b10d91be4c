"""The Quantize workspace."""
