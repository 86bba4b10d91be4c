"""A graph laid out as boxes and edges, for the window and for reports."""
