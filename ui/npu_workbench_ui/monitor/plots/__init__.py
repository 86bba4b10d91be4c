"""The plots of the oscilloscope."""
