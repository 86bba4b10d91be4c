"""Each op as the body of a C function."""
