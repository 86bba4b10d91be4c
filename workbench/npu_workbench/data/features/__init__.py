"""From raw samples to a model's input and a decision. See docs/reference/signals.md."""
