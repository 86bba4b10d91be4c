"""The steps from a project to a program, its C and its hand-off."""
