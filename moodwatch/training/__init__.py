"""Data, networks and the training loop."""
