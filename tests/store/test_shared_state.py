"""What pollers and the notifier keep in the store, on both databases."""

from datetime import timedelta

from moodwatch.store import incidents, sources
from tests.pipeline import hour

HOUR = timedelta(hours=1)


def test_a_feed_keeps_its_position_health_and_spending(store):
    with store.writing() as connection:
        options = {"fingerprint": "", "budget_microdollars": 2**40, "stale_after": HOUR, "now": hour(0)}
        for feed in ("kept", "retired"):
            sources.register(connection, feed, subject="a", source="x", **options)
        sources.retire_replaced(connection, ["kept"])
        sources.claim(connection, ["kept"], "roster", hour(0))
        for newest in (hour(2), hour(1)):
            sources.save_position(connection, "kept", "{}", newest)
        for outcome, error in (("success", None), ("failed", "down\0")):
            sources.record_poll(
                connection, "kept", outcome, error=error, retries=2, stale_after=HOUR, now=hour(3)
            )
        for microdollars in (3_000_000, -1_000_000):
            sources.add_spending(connection, "x", microdollars, hour(3))
        (health,) = sources.source_health(connection, hour(3))
        assert sources.load_position(connection, "kept") == "{}"
    assert (health.newest_mention_at, health.errors, health.consecutive_failures) == (hour(2), 5, 1)
    assert (health.polls["success"], health.spent_dollars) == (1, 2)


def test_published_revisions_are_replaced_dropped_and_pruned(store):
    with store.writing() as connection:
        options = {"fingerprint": "", "budget_microdollars": None, "stale_after": HOUR, "now": hour(0)}
        sources.register(connection, "feed", subject="a", source="x", **options)
        sources.save_revisions(connection, "feed", {"edited": 1, "deleted": 2, "old": 3}, hour(0))
        sources.save_revisions(connection, "feed", {"edited": -(2**63), "deleted": 2}, hour(2))
        sources.drop_revisions(connection, "x", ["deleted"])
        sources.prune_revisions(connection, "feed", hour(1))
        left = sources.load_revisions(connection, "feed", ["edited", "deleted", "old"])
    assert {id: revision for id, (revision, _) in left.items()} == {"edited": -(2**63)}


def test_a_notification_waits_until_every_target_has_it(store):
    with store.writing() as connection:
        assert incidents.find_incident(connection, 2**40) is None
        incidents.add_notification(connection, 1, "opened")
        (pending,) = incidents.pending_notifications(connection)
        for target, left in (("aa", 1), ("bb", 0)):
            incidents.mark_delivered(connection, pending.id, target)
            incidents.drop_delivered(connection, ["aa", "bb"])
            assert incidents.count_notifications(connection) == left
