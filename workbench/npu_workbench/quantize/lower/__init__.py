"""Layers as integer ops."""
