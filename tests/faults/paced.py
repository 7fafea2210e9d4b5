"""moodwatch in small batches with slow commits, so that a short input lasts long enough to be struck.

The file that PACE_FILE names is read in every write. It holds the seconds to pause, or "raise".
"""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from moodwatch.cli import main
from moodwatch.ingest.poller import Poller
from moodwatch.store.database import Store

_writing = Store.writing


@contextmanager
def _paced_writing(store):
    pace = Path(os.environ["PACE_FILE"]).read_text()
    with _writing(store) as connection:
        yield connection
        # Written but not committed.
        if pace == "raise":
            raise RuntimeError("a fault in the middle of a batch")
        time.sleep(float(pace) / 2)
    # Committed but not acknowledged.
    time.sleep(float(pace) / 2)


if __name__ == "__main__":
    Store.writing = _paced_writing
    Poller.__init__.__kwdefaults__["lease_seconds"] = 3
    for name, value in {
        "stream.inbox.BATCH_BYTES": 10_000,
        "stream.faust_runner.BATCH_BYTES": 10_000,
        "stream.faust_runner.SECOND_BATCH_BYTES": 2_000,
        "stream.faust_consumer.FETCH_BYTES": 10_000,
        "stream.faust_runner.SESSION_TIMEOUT_SECONDS": 6,
        "stream.embedded.BATCH_ITEMS": 100,
        "ingest.sources.file.ROWS_PER_PAGE": 100,
    }.items():
        patch(f"moodwatch.{name}", value).start()
    main()
