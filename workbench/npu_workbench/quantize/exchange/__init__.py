"""Programs to and from the quantized models of other tools."""
