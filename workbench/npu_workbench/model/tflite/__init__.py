"""TFLite files, and their meaning as our own graph."""
