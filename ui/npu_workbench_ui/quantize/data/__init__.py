"""Choosing data, preparing it and looking at it."""
