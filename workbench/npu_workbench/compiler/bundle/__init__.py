"""The folder that compiling writes. docs/reference/formats.md describes it."""
