"""The user's own binary frames, read by their description."""
