"""Which layers the error comes from."""
