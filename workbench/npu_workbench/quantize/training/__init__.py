"""Fine-tuning with the target's arithmetic in the loop. Only `records` works without PyTorch."""
