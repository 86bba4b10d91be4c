"""From raw samples to a model's input and a decision. docs/reference/signals.md gives the arithmetic."""
