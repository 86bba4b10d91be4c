"""What the user has chosen: frozen settings, their file, and undo."""
