"""Follows the model that is promoted in the store."""

import logging
import threading

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import SHIPPED_MODEL, Bundle
from moodwatch.scoring.scorer import Scorer
from moodwatch.store.database import Store, StoreError
from moodwatch.store.models import Promotion, load_files, promotion_stack

log = logging.getLogger(__name__)


def stored_bundle(store: Store, version: str | None) -> Bundle:
    """None is the shipped model."""
    if version is None:
        return Bundle.read(SHIPPED_MODEL)
    with store.reading() as connection:
        files = load_files(connection, version)
    if not files:
        raise MoodwatchError(f"the store has no model {version}; `moodwatch models` lists them")
    return Bundle.load(files.__getitem__, f"the store's model {version}")


def promoted_bundle(store: Store) -> Bundle:
    with store.reading() as connection:
        version = promotion_stack(connection)[0].version
    return stored_bundle(store, version)


def working_scorer(bundle: Bundle, device: str) -> Scorer:
    """Checksums show that a model is whole; only running it shows that it works."""
    try:
        scorer = Scorer(bundle, device)
        scorer.score(["It works."])
    except MoodwatchError:
        raise
    # ONNX Runtime and the tokenizer raise errors of no common type.
    except Exception as error:
        raise MoodwatchError(f"the model {bundle.version} does not run: {error}") from error
    return scorer


class ModelFollower:
    def __init__(self, store: Store, device: str) -> None:
        # Why the promoted model is not the one in use, if it is not.
        self.refusal: str | None = None
        self._store = store
        self._device = device
        self._followed: Promotion | None = None
        self._scorer: Scorer | None = None
        self._lock = threading.Lock()

    def current(self) -> Scorer:
        """The promoted model; or, if that cannot be loaded, the one that was serving before it."""
        with self._lock:
            with self._store.reading() as connection:
                stack = promotion_stack(connection)
            if self._scorer is None or stack[0] != self._followed:
                self._scorer = self._load(stack)
                self._followed = stack[0]
                # `auto` chooses once in a process.
                self._device = self._scorer.device
            return self._scorer

    def _load(self, stack: list[Promotion]) -> Scorer:
        self.refusal = None
        for version, _ in stack:
            try:
                scorer = working_scorer(stored_bundle(self._store, version), self._device)
            except StoreError:
                raise
            except MoodwatchError as error:
                if version is None and self._scorer is None:
                    raise
                self.refusal = str(error)
                log.error("refused a promoted model: %s", error)
                if self._scorer:
                    return self._scorer
            else:
                if self._scorer:
                    log.info("now scoring with model %s", scorer.model_version)
                return scorer
        raise AssertionError("the stack ends with the shipped model")
