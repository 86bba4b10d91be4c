"""The Model workspace."""
