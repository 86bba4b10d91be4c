"""TIDL as a delegate of the TFLite runtime, which TI calls tflitert."""
