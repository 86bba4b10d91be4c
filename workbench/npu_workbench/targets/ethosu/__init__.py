"""Arm's Ethos-U, through its compiler Vela. This package uses only the plug-in interface."""
