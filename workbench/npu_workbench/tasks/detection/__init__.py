"""Object detection: from outputs to boxes, and from boxes to scores."""
