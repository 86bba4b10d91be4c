"""TIDL's own layer for decoding and suppression, which TI calls a meta-architecture."""
