"""The stages in order, their cache, the bundle, and the processes that run them."""
