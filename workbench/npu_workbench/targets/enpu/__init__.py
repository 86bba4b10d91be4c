"""Qualcomm's embedded NPU, in the low-power island of Snapdragon SoCs."""
