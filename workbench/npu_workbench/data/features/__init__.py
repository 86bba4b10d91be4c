"""From raw samples to a model's input and a decision. docs/signals.md gives the arithmetic."""
