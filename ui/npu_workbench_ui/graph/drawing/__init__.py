"""A diagram as pixels, on the screen and in exports."""
