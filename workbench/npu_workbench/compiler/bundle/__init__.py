"""The folder that compiling writes. docs/formats.md describes it."""
