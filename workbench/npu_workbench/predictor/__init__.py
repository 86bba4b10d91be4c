"""Run a compiled bundle from Python. docs/reference/python.md describes it."""
