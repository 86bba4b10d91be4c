"""Settings as data, from which the command line, project files and the window all work."""
