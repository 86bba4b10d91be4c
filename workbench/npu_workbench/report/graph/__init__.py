"""A model as boxes and edges, and where each of them goes."""
