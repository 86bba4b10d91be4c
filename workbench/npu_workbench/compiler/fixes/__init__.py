"""Rewrites of the user's nodes: finding, checking and exporting them."""
