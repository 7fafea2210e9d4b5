"""Prometheus collectors that read the store, so every server exports the same values."""
