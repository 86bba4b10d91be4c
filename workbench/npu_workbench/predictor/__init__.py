"""Run a compiled bundle from Python. docs/python.md describes it."""
