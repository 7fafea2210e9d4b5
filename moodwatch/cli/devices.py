"""Where `auto` scores a file."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moodwatch.settings import Settings

# The CPU is through a smaller file before a GPU has made up for the time that CUDA takes to start.
GPU_FILE_BYTES = 15_000_000


def with_device_for(file: str, settings: "Settings") -> "Settings":
    """A pipe has no size, and counts as small: it is most often a few lines."""
    import msgspec

    is_large = Path(file).is_file() and Path(file).stat().st_size >= GPU_FILE_BYTES
    if settings.device != "auto" or is_large:
        return settings
    return msgspec.structs.replace(settings, device="cpu")
