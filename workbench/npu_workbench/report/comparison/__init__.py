"""Targets, settings and revisions side by side."""
