import threading
from datetime import UTC, datetime

from moodwatch.settings import Settings
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.store.incidents import find_incidents
from moodwatch.store.leases import Lease
from moodwatch.stream.processor import Processor
from moodwatch.stream.rescoring import Rescorer
from tests.pipeline import stored
from tests.signals.histories import SETTLED, StarsOnly, outage, phase, publish, settle

RUNNING = threading.Event()


def worker(store, model):
    processor = Processor(store, StarsOnly(model))
    return processor, Rescorer(processor)


def models_of(store):
    return {row.model for row in stored(store)}


def test_an_incident_that_begins_with_a_change_of_model_is_found(either_store):
    history, monitor = outage(), Monitor(either_store, Settings())
    publish(either_store, history[:1000], "old")
    processor, rescorer = worker(either_store, "new")
    processor.process(history[1000:])
    settle(monitor)
    assert list_incidents(either_store, Settings()) == []
    rescorer.step(RUNNING)
    # It pages only once rescoring has gone quiet, since half a history can mislead.
    rescored_at = datetime.now(UTC)
    for now, pages in ((rescored_at, 0), (rescored_at + SETTLED, 1)):
        monitor.step(now)
        with either_store.reading() as connection:
            assert [incident.pages for incident in find_incidents(connection)] == [pages]


def test_a_process_that_has_scored_nothing_leaves_the_scores_alone(store):
    publish(store, phase(3, 0), "old")
    worker(store, "new")[1].step(RUNNING)
    assert models_of(store) == {"old"}


def test_workers_on_different_models_rescore_once_each(store):
    workers = [worker(store, model) for model in ("old", "new")]
    for processor, rescorer in workers:
        processor.process(phase(3, 0))
        rescorer.step(RUNNING)
    workers[0][1].step(RUNNING)
    assert models_of(store) == {"new"}


def test_a_worker_waits_for_another_that_is_rescoring_and_then_finishes_the_job(store):
    publish(store, phase(3, 0), "old")
    (processor, rescorer), other = worker(store, "new"), Lease("rescoring")
    processor.process(phase(1, 0))
    for change, expected in ((other.hold, {"old", "new"}), (other.release, {"new"})):
        with store.writing() as connection:
            change(connection)
        rescorer.step(RUNNING)
        assert models_of(store) == expected
