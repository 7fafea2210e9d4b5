"""Delivers notifications through Apprise: at least once, in order, and to each target on its own thread."""

import hashlib
import logging
import threading
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings
from moodwatch.signals.incidents import get_incident
from moodwatch.signals.text import for_chat, render_incident
from moodwatch.store.database import Store
from moodwatch.store.incidents import Notification, drop_delivered, mark_delivered, pending_notifications

if TYPE_CHECKING:
    from apprise import Apprise

log = logging.getLogger(__name__)

_FIRST_RETRY = timedelta(seconds=5)
_LONGEST_RETRY = timedelta(minutes=5)
_TITLES = {
    "opened": "{}: negative mentions are up",
    "rose": "{}: negative mentions have risen further",
    "reopened": "{}: negative mentions are still up",
    "resolved": "{}: incident resolved",
}


@dataclass
class _Target:
    # A URL is a secret, so logs name a target by its place in the list, and the store by a hash.
    number: int
    key: str
    client: "Apprise"
    sender: threading.Thread | None = None
    retry_at: datetime | None = None
    retry_delay: timedelta = _FIRST_RETRY


class Notifier:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._targets = [
            _Target(number, _key(store, url), _client(number, url))
            for number, url in enumerate(dict.fromkeys(settings.notify), start=1)
        ]

    def send_due(self, now: datetime) -> None:
        """Start sending, and return at once."""
        with self._store.reading() as connection:
            if not pending_notifications(connection):
                return
        # A target that has left the settings must not keep a notification pending.
        with self._store.writing() as connection:
            drop_delivered(connection, [target.key for target in self._targets])
        for target in self._targets:
            is_sending = target.sender is not None and target.sender.is_alive()
            if not is_sending and (target.retry_at is None or now >= target.retry_at):
                target.sender = threading.Thread(
                    target=self._drain, args=(target, now), name="notify", daemon=True
                )
                target.sender.start()

    def wait(self, seconds: float) -> None:
        """For the sending that has started, up to `seconds` in all."""
        deadline = time.monotonic() + seconds
        for target in self._targets:
            if target.sender:
                target.sender.join(max(deadline - time.monotonic(), 0))

    def _drain(self, target: _Target, now: datetime) -> None:
        try:
            with self._store.reading() as connection:
                pending = pending_notifications(connection)
            if all(self._send(target, one) for one in pending if target.key not in one.delivered_to):
                target.retry_at, target.retry_delay = None, _FIRST_RETRY
                return
            reason = "it failed or did not answer"
        except MoodwatchError as error:
            reason = str(error)
        seconds = target.retry_delay.total_seconds()
        log.warning("cannot notify target %d: %s; trying again in %d s", target.number, reason, seconds)
        target.retry_at = now + target.retry_delay
        target.retry_delay = min(2 * target.retry_delay, _LONGEST_RETRY)

    def _send(self, target: _Target, notification: Notification) -> bool:
        # Rendered now, not when it was queued, so that it quotes nothing deleted since.
        incident = get_incident(self._store, self._settings, notification.incident)
        is_over = notification.event == "resolved"
        if not target.client.notify(
            title=_TITLES[notification.event].format(for_chat(incident.subject)),
            body=render_incident(replace(incident, evidence=None) if is_over else incident, for_chat),
            notify_type="success" if is_over else "failure",
            body_format="text",
        ):
            return False
        with self._store.writing() as connection:
            mark_delivered(connection, notification.id, target.key)
            drop_delivered(connection, [target.key for target in self._targets])
        return True


def _key(store: Store, url: str) -> str:
    # Too short to confirm a guessed password, long enough to tell a few targets apart.
    return hashlib.blake2b(url.encode(), digest_size=4, key=store.id.encode()).hexdigest()


def _client(number: int, url: str) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    # Its messages quote URLs and servers' replies.
    logging.getLogger("apprise").propagate = False
    client = Apprise(asset=AppriseAsset(app_id="moodwatch", app_desc="moodwatch", async_mode=False))
    if not client.add(url):
        raise MoodwatchError(
            f"notify target {number} is not a URL that Apprise accepts, "
            "such as slack://TOKEN_A/TOKEN_B/TOKEN_C or json://HOST/PATH"
        )
    return client
