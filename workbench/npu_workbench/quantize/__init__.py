"""From float layers and sample data to an integer program, under a target's scheme."""
