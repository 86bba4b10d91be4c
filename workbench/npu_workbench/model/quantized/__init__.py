"""The forms in which a model brings its own integers."""
