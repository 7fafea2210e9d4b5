"""Tells a team when people turn against their app or brand, on which version and about what."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moodwatch.scoring.scorer import Score, Scorer

__all__ = ["Score", "Scorer"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `moodwatch --help` does not wait for ONNX Runtime.
    if name in __all__:
        from moodwatch.scoring import scorer

        return getattr(scorer, name)
    raise AttributeError(f"module 'moodwatch' has no attribute {name!r}")
