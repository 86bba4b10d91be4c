"""What surrounds the network on a board: its features, its stream and the firmware."""
