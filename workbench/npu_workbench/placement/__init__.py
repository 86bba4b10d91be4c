"""Where each node runs, and why: the vocabulary in which targets state their rules."""
