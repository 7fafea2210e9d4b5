"""Keeps the search index up to date, in whichever process serves the page."""

import logging
import threading
import time

from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store, StoreError
from moodwatch.store.search_index import build_block, missing_blocks

log = logging.getLogger(__name__)

_IDLE_SECONDS = 2.0
# Each block is followed by a rest of this many times its work. Storing mentions comes before indexing them.
_REST_FACTOR = 0.5
_REST_FACTOR_IN_A_FLOOD = 20


def keep_indexed(store: Store, topics: Topics, stop: threading.Event) -> None:
    """Any number may share a store: at worst two of them build the same block."""
    left: int | None = None
    while not stop.is_set():
        rest_seconds = _IDLE_SECONDS
        try:
            missing = missing_blocks(store, topics)
            if missing:
                started = time.thread_time()
                build_block(store, missing[0], topics)
                is_flood = left is not None and len(missing) > left
                factor = _REST_FACTOR_IN_A_FLOOD if is_flood else _REST_FACTOR
                rest_seconds = min(factor * (time.thread_time() - started), _IDLE_SECONDS)
            left = max(len(missing) - 1, 0)
        except StoreError as error:
            log.warning("the search index will try again: %s", error)
        stop.wait(rest_seconds)
