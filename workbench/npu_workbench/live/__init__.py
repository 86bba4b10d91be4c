"""Signals through the model while the user watches."""
