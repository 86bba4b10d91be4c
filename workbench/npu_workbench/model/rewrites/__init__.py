"""Ways to write a node differently, for targets that refuse it as it stands."""
