"""The chips. No code outside this package asks which one it has."""
