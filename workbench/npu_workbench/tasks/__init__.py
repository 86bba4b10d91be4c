"""What a model's outputs mean, and the metrics that follow from that."""
