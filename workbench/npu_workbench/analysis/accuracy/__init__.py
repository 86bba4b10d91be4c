"""How close a program comes to the float model and to the truth."""
