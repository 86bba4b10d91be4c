"""A program as an int8 TFLite model."""
