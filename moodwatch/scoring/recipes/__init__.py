"""Serves the models that `moodwatch train --recipe` makes. Training reads its texts with the same code."""
