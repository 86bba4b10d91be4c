"""The lists of 16-bit layers."""
