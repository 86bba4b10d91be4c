"""The Compile workspace."""
