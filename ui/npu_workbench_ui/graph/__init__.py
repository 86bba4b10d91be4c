"""The graph viewer, the layer table and the inspector."""
