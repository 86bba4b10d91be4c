"""The time and the memory that a program takes."""
