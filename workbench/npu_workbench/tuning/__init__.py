"""Better settings and better weights than the defaults give."""
