"""What Monitor can read from: the emulator, a board, a virtual board or a recording."""
