"""Refine, our own quantizer. It needs neither labels nor gradients."""
