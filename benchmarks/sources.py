"""CPU cost of the two sources that can be busy: a growing file, and Bluesky's stream of every post.

    python benchmarks/sources.py [ROWS]

The sink discards mentions, so scoring and storing them is not counted. Jetstream is a loopback server in
another process.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.queues import SimpleQueue
from pathlib import Path

from websockets.sync.server import ServerConnection, serve

from moodwatch.ingest.poller import Poller
from moodwatch.ingest.sources import build_sources
from moodwatch.mention import Mention
from moodwatch.store.database import Store

TEXT = "Since the last update it closes whenever I open my saved list, and nobody answers my messages"
EVENTS = 100_000


class CountingSink:
    count = 0

    def publish(self, mentions: Sequence[Mention]) -> None:
        self.count += len(mentions)


def measure(label: str, spec: str | dict[str, object], store: Store) -> None:
    sink = CountingSink()
    poller = Poller(build_sources([spec]), sink, store)
    started = time.process_time()
    assert poller.run_once()
    print(f"{label}: {time.process_time() - started:.2f} CPU s, {sink.count:,} published")


def jetstream(ports: "SimpleQueue[int]") -> None:
    def replay(connection: ServerConnection) -> None:
        first = time.time_ns() // 1000 - 3_600_000_000
        for number in range(EVENTS):
            record = {"text": f"{TEXT} {'Plantr' if number % 1000 == 0 else number}", "langs": ["en"]}
            commit = {"operation": "create", "rkey": str(number), "record": record}
            connection.send(json.dumps({"did": "did:plc:a", "time_us": first + number, "commit": commit}))
        for _ in connection:
            pass

    with serve(replay, "127.0.0.1", 0, compression=None) as server:
        ports.put(server.socket.getsockname()[1])
        server.serve_forever()


def main(rows: int) -> None:
    ports: SimpleQueue[int] = multiprocessing.SimpleQueue()
    multiprocessing.Process(target=jetstream, args=(ports,), daemon=True).start()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "moodwatch.db")) as store:
        path = Path(folder, "reviews.csv")
        with path.open("w") as file:
            file.write("id,text,rating,created_at\n")
            file.writelines(f'{number},"{TEXT}",2,2026-01-31T10:00:00Z\n' for number in range(rows))
        measure(f"file of {rows:,} rows", str(path), store)
        measure("unchanged", str(path), store)
        with path.open("a") as file:
            file.write("last,good,5,2026-01-31T10:00:00Z\n")
        measure("one row added", str(path), store)
        stream = {"type": "bluesky", "keywords": "Plantr", "base_url": f"ws://127.0.0.1:{ports.get()}"}
        measure(f"{EVENTS:,} Jetstream events", stream, store)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
