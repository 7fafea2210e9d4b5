import pytest

from moodwatch.errors import MoodwatchError
from moodwatch.settings import Settings
from moodwatch.signals.incidents import get_incident
from moodwatch.signals.monitor import Monitor
from moodwatch.signals.phrases import Said, rising_phrases
from moodwatch.signals.text import render_incident
from moodwatch.signals.topics import Topics
from tests.signals.histories import NOW, dated, outage, phase, publish


def incident_of(store, history):
    publish(store, history)
    Monitor(store, Settings()).step(NOW)
    return get_incident(store, Settings(), 1)


def test_an_incident_names_when_how_much_which_version_and_what(store):
    history = outage()
    incident = incident_of(store, history)
    assert history[-62].created_at <= incident.started_at <= history[-58].created_at
    assert (incident.negative_share, incident.baseline_share) == pytest.approx((0.7, 0.1), abs=0.02)
    evidence = incident.evidence
    assert evidence.versions[0].version == "4.10"
    # Four spellings of one word are one phrase.
    assert evidence.phrases[0].phrase.startswith("crash")
    assert evidence.phrases[0].mentions == 42
    assert [topic.topic for topic in evidence.topics] == ["crashes"]
    assert len({example.text for example in evidence.examples}) == 3
    assert all("crash" in example.text.lower() and example.url for example in evidence.examples)


def test_the_incident_tables_hold_no_text(store):
    incident_of(store, outage())
    with store.reading() as connection:
        for table in ("incidents", "detectors", "detector_checkpoints"):
            assert "crash" not in str(connection.exec_driver_sql(f"SELECT * FROM {table}").all()).lower()


def test_hostile_text_and_links_stay_inert_in_a_terminal(store):
    complaints = phase(60, 0.7, ["\x1b[2Jbroken\r\u202e" + "x" * 5000], url="javascript:alert(1)")
    text = render_incident(incident_of(store, dated(phase(1000, 0.1), complaints)))
    assert "broken" in text
    assert not any(danger in text for danger in ("\x1b", "\r", "\u202e", "javascript:", "x" * 300))


def test_ratings_without_text_give_an_incident_without_examples(store):
    history = outage()
    for mention in history:
        mention.text = ""
    evidence = incident_of(store, history).evidence
    assert (evidence.phrases, evidence.examples) == ([], [])


@pytest.mark.parametrize(
    ("usual", "now", "expected"),
    [
        ("This app is terrible and ugly", "This app is terrible, I can't upload", "can't upload"),
        (
            "Cette appli est nulle et moche",
            "Cette appli est nulle, le mot de passe est refusé",
            "mot de passe",
        ),
        ("Aplikasi ini jelek dan mahal", "Aplikasi ini jelek, saya tidak bisa daftar", "tidak bisa daftar"),
    ],
)
def test_phrases_name_the_new_trouble_and_not_the_usual_anger(usual, now, expected):
    baseline = [Said(f"{usual}. {number}", True) for number in range(80)]
    current = [Said(f"{now}. {number}", True) for number in range(20)]
    phrases = [phrase.phrase for phrase in rising_phrases(current, baseline).phrases]
    assert expected in phrases
    assert not set(" ".join(phrases).split()) & set(usual.lower().split()) - {"est"}


def test_one_text_pasted_many_times_is_not_a_rising_phrase():
    assert rising_phrases([Said("visit my casino", True)] * 50, [Said("fine", False)] * 50).phrases == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It CRASHED twice", {"crashes"}),
        ("Keeps freezing, and too many ads", {"crashes", "ads"}),
        ("No crashes and no complaints", set()),
        ("no crashes or ads", set()),
        ("I haven’t had a single crash", set()),
        ("It doesn't crash any more", set()),
        ("No login problems", set()),
        ("No. Crashes every time", {"crashes"}),
        ("It won't stop crashing", {"crashes"}),
        ("Can't open it without crashing", {"crashes"}),
        ("I can't log in", {"login"}),
        ("No support at all", {"support"}),
        ("I added a photo to my address book", set()),
        ("Impossible de me connecter", {"login"}),
        ("The pricing is wrong and the refund is slow", {"price", "payments", "speed"}),
    ],
)
def test_topics(text, expected):
    assert Topics({}).of(text) == expected


def test_configured_topics_add_replace_and_remove():
    topics = Topics({"delivery": ["Never arrived", "courier"], "ads": ["banner"], "price": []})
    assert topics.of("It never arrived; the couriers are expensive") == {"delivery"}
    assert (topics.of("banners"), topics.of("ads"), topics.of("crash")) == ({"ads"}, set(), {"crashes"})


@pytest.mark.parametrize(
    ("configured", "message"),
    [({"a": ["!!"]}, "has no word"), ({str(n): ["a"] for n in range(40)}, "30 in all")],
)
def test_bad_topics_are_refused(configured, message):
    with pytest.raises(MoodwatchError, match=message):
        Topics(configured)
