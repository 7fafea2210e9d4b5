"""TLS and SASL against the real broker, for the publisher, the worker, the lag reader and `check`."""

import logging
import subprocess
from contextlib import closing

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion
from msgspec.structs import replace

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.kafka_publisher import KafkaPublisher
from moodwatch.ingest.kafka_security import security_options
from moodwatch.ingest.kafka_topics import connect_admin
from moodwatch.mention import Mention
from moodwatch.settings import Settings
from tests.kafka_broker import PASSWORD, USERNAME
from tests.pipeline import GOOD, MOODWATCH, stored
from tests.stream.conftest import faust_worker

USER = {"broker_username": USERNAME, "broker_password": PASSWORD}


@pytest.fixture(scope="module")
def secured(kafka):
    """The settings for each way in."""
    with closing(connect_admin(Settings(broker=kafka.address))) as admin:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            admin.alter_user_scram_credentials([UserScramCredentialUpsertion(USERNAME, mechanism, PASSWORD)])
    trust = {"broker_ca_file": str(kafka.certificate)}
    sasl = {"broker": kafka.addresses["SASL_SSL"], **trust, **USER}
    return {
        "PLAIN": sasl,
        "SCRAM-SHA-256": sasl | {"broker_sasl_mechanism": "SCRAM-SHA-256"},
        "SCRAM-SHA-512": sasl | {"broker_sasl_mechanism": "SCRAM-SHA-512"},
        "client certificate": {
            "broker": kafka.addresses["SSL"],
            "broker_certificate_file": str(kafka.client_certificate),
            "broker_key_file": str(kafka.client_key),
            **trust,
        },
        "no TLS": {"broker": kafka.addresses["SASL_PLAINTEXT"], "broker_tls": False, **USER},
    }


@pytest.mark.kafka
@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "client certificate", "no TLS"])
def test_a_mention_gets_through_and_no_secret_is_logged(way, secured, kafka_settings, processor, caplog):
    caplog.set_level(logging.INFO)
    settings = replace(kafka_settings, **secured[way])
    with closing(KafkaPublisher(settings, processor.store)) as publisher:
        publisher.publish([Mention(text=GOOD, id="1")])
    with faust_worker(processor, settings) as settle:
        settle()
    assert [row.id for row in stored(processor.store)] == ["1"]
    assert PASSWORD not in caplog.text


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("way", "change", "message"),
    [
        ("PLAIN", {"broker_password": f"not-{PASSWORD}"}, "refused the user 'moodwatch' under PLAIN"),
        ("SCRAM-SHA-512", {"broker_password": f"not-{PASSWORD}"}, "refused the user 'moodwatch' under SCRAM"),
        ("no TLS", {"broker_sasl_mechanism": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        ("client certificate", USER, "takes no password"),
        ("PLAIN", {"broker_ca_file": None}, "is not trusted .self.signed certificate"),
        ("no TLS", {"broker_tls": None}, "over SASL_SSL; check"),
        ("client certificate", {"broker_certificate_file": None, "broker_key_file": None}, "over SSL; check"),
    ],
)
def test_a_wrong_setting_is_named(way, change, message, secured, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    if message.startswith("over"):
        monkeypatch.setattr("moodwatch.ingest.kafka_topics.CONNECT_TIMEOUT_MILLISECONDS", 1000)
    with pytest.raises(MoodwatchError, match=message) as refusal:
        connect_admin(Settings(**secured[way] | change))
    assert PASSWORD not in f"{refusal.value} {caplog.text}"


@pytest.mark.kafka
def test_a_certificate_for_another_host_name_is_refused(secured):
    settings = Settings(**secured["PLAIN"])
    with pytest.raises(MoodwatchError, match="not valid for 'localhost'"):
        connect_admin(replace(settings, broker=settings.broker.replace("127.0.0.1", "localhost")))


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("command", "password", "status", "said"),
    [("check", PASSWORD, 0, "answers"), ("worker", f"not-{PASSWORD}", 1, "check broker_username")],
)
def test_commands_take_the_settings_from_variables(command, password, status, said, secured, monkeypatch):
    for name, value in (secured["SCRAM-SHA-256"] | {"broker_password": password}).items():
        monkeypatch.setenv(f"MOODWATCH_{name.upper()}", value)
    result = subprocess.run([*MOODWATCH, command], capture_output=True, text=True, timeout=120)
    output = result.stdout + result.stderr
    assert (result.returncode, said in output) == (status, True), output
    assert PASSWORD not in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"broker_password": PASSWORD}, "set both"),
        ({"broker_ca_file": "missing.pem"}, "cannot load broker_ca_file missing.pem"),
        ({"broker_ca_file": "ca.pem", "broker_tls": False}, "broker_tls is false"),
        ({"broker_key_file": "client.key"}, "needs broker_certificate_file"),
        ({"broker": f"kafka://{USERNAME}:{PASSWORD}@127.0.0.1:1"}, "set broker_username"),
        ({"broker": "127.0.0.1:port"}, "is not HOST:PORT"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_connecting(settings, message):
    with pytest.raises(MoodwatchError, match=message) as refusal:
        connect_admin(Settings(**{"broker": "127.0.0.1:1"} | settings))
    assert PASSWORD not in str(refusal.value)


def test_a_password_turns_verified_tls_on():
    options = security_options(Settings(**USER))
    assert (options["security_protocol"], options["ssl_context"].check_hostname) == ("SASL_SSL", True)
    assert security_options(Settings())["security_protocol"] == "PLAINTEXT"
