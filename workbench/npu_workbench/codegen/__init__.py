"""From an integer program to C: a schedule of steps, a memory plan, and the files."""
