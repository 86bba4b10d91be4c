"""Targets, settings and revisions side by side, held to a project's limits."""
