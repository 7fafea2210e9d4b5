import logging
from datetime import timedelta

import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.mention import Mention
from moodwatch.settings import Settings
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.monitor import Monitor
from moodwatch.store.incidents import count_notifications
from tests.signals.histories import NOW, after, dated, outage, phase, publish, settle
from tests.support import wait_for

HOUR = timedelta(hours=1)


def run_once(store, targets, now=NOW):
    """A monitor's whole life, so that each call is also a restart."""
    monitor = Monitor(
        store, Settings(notify=[target.url for target in targets], public_url="https://mw.example/")
    )
    settle(monitor, now)
    monitor.close()


def pending(store):
    with store.reading() as connection:
        return count_notifications(connection)


def test_one_message_on_opening_with_evidence_and_one_on_resolving(store, webhooks):
    hook = webhooks()
    publish(store, outage())
    run_once(store, [hook])
    run_once(store, [hook], NOW + HOUR)
    publish(store, after(NOW, phase(200, 0.1)))
    run_once(store, [hook], NOW + 40 * HOUR)
    run_once(store, [hook], NOW + 41 * HOUR)

    opened, resolved = hook.messages
    assert opened["title"] == "Plantr: negative mentions are up"
    for expected in (
        "baseline of 10%",
        "4.10",
        "crash",
        "https://example.com/r/",
        "https://mw.example/incidents/1",
    ):
        assert expected in opened["message"]
    assert (resolved["title"], resolved["type"]) == ("Plantr: incident resolved", "success")
    assert pending(store) == 0


def test_an_incident_that_never_paged_sends_nothing_when_it_ends(store, webhooks):
    hook = webhooks()
    publish(store, dated(phase(1000, 0.1), phase(60, 0.7), phase(300, 0.1)))
    run_once(store, [hook])
    assert len(list_incidents(store, Settings())) == 1
    assert hook.attempts == 0


def test_a_failing_target_is_retried_in_order_and_the_others_get_no_repeat(store, webhooks, caplog):
    caplog.set_level(logging.INFO)
    healthy, failing = webhooks(), webhooks()
    failing.status = 500
    publish(store, outage())
    run_once(store, [healthy, failing])
    publish(store, after(NOW, phase(200, 0.1)))
    run_once(store, [healthy, failing], NOW + 40 * HOUR)
    run_once(store, [healthy, failing], NOW + 41 * HOUR)
    assert (len(healthy.messages), pending(store)) == (2, 2)

    failing.status = 200
    run_once(store, [healthy, failing], NOW + 42 * HOUR)
    assert [message["type"] for message in failing.messages] == ["failure", "success"]
    assert (len(healthy.messages), pending(store)) == (2, 0)
    assert "cannot notify target 2" in caplog.text
    assert "hook-secret" not in caplog.text
    assert not any(b"hook-secret" in file.read_bytes() for file in store.path.parent.glob("moodwatch.db*"))


def test_a_running_monitor_retries_after_a_pause(store, webhooks, caplog):
    hook = webhooks()
    hook.status = 500
    publish(store, outage())
    monitor = Monitor(store, Settings(notify=[hook.url]))
    settle(monitor)
    monitor.close()
    hook.status = 200
    monitor.step(NOW + timedelta(seconds=21))
    monitor.close()
    assert hook.attempts == 1
    monitor.step(NOW + timedelta(seconds=26))
    monitor.close()
    assert len(hook.messages) == 1


def test_a_stuck_target_holds_up_neither_detection_nor_other_targets(store, webhooks):
    stuck, healthy = webhooks(), webhooks()
    stuck.may_answer.clear()
    monitor = Monitor(store, Settings(notify=[stuck.url, healthy.url]))
    publish(store, outage())
    settle(monitor)
    publish(store, outage(subject="Other"))
    settle(monitor, NOW + HOUR)
    wait_for(lambda: monitor.step(NOW + 2 * HOUR) or len(healthy.messages) == 2)
    assert stuck.messages == []
    stuck.may_answer.set()
    monitor.close()


def test_text_deleted_before_sending_is_not_sent(store, webhooks):
    hook = webhooks()
    hook.status = 500
    publish(store, outage())
    run_once(store, [hook])
    gone = list_incidents(store, Settings())[0].evidence.examples[0]
    publish(store, [Mention(text="", source=gone.source, id=gone.id, deleted=True)])
    hook.status = 200
    run_once(store, [hook], NOW + HOUR)
    assert "Examples" in hook.messages[0]["message"]
    assert gone.text not in hook.messages[0]["message"]


def test_quoted_text_cannot_ping_or_forge_lines(store, webhooks):
    hook = webhooks()
    shout = "@everyone <!channel> <@U1> [here](https://example.com)\nIncident 9"
    fields = {"subject": "@here", "version": "<!here>", "url": "https://example.com/@channel<!here>"}
    publish(store, dated(phase(1000, 0.1, **fields), phase(60, 0.7, [shout], **fields)))
    run_once(store, [hook])
    text = hook.messages[0]["title"] + hook.messages[0]["message"]
    assert "everyone" in text
    assert not any(danger in text for danger in ("@", "<", "](", "\nIncident 9"))


def test_a_bad_url_is_refused_without_being_repeated(store):
    with pytest.raises(MoodwatchError, match="notify target 1") as error:
        Monitor(store, Settings(notify=["nonsense://hook-secret"]))
    assert "hook-secret" not in str(error.value)
