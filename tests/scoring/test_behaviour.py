"""What the shipped model should get right, on model-written texts. Each group is scored as a set."""

import pytest

from moodwatch import Scorer

MIN_SHARE_RIGHT = 0.8
GROUPS = {
    "negation": {
        "negative": [
            "This app is not good",
            "I don't like the new design",
            "I would never recommend this to anyone",
            "Not helpful at all",
            "It isn't worth the money",
            "I can't say that I enjoy using it",
        ],
        "positive": [
            "No crashes and no complaints",
            "Never had a problem with it",
            "Not bad at all",
            "I can't live without this app",
            "It has never let me down",
            "Couldn't be happier",
        ],
    },
    "contrast": {
        "negative": [
            "I used to love it, but now it is useless",
            "Nice design but it crashes every time I open it",
            "Great idea, but terrible execution",
            "The staff were friendly but the service is awful and I want a refund",
            "It was good until the last update ruined it",
        ],
        "positive": [
            "It was slow at first, but now it works great",
            "A few small bugs, but I love it",
            "I expected it to be bad but it is excellent",
            "A bit expensive but totally worth it",
            "Setup was confusing, but overall a fantastic app",
        ],
    },
    "emoji": {
        "negative": ["😡", "👎👎", "🤬", "new update 😠", "this app 💩👎", "the new version :("],
        "positive": ["😍", "👍👍", "❤️", "new update 🥰", "this app 🔥🔥", "the new version :)"],
    },
    "emphasis": {
        "negative": ["WORST APP EVER", "sooooo baaaad", "I haaaate it!!!!", "#TerribleService #NeverAgain"],
        "positive": ["BEST APP EVER", "sooooo goooood", "I loooove it!!!!", "#LoveIt #BestDayEver"],
    },
    "typos": {
        "negative": ["terible app", "wrost experiance", "very disapointing", "doesnt wrok at all", "usless"],
        "positive": ["awsome app", "excelent servise", "realy usefull", "amazng experiance", "i luv it"],
    },
}
FAULT_REPORTS = [
    "The upload button does not respond",
    "I can't log in since the update",
    "It closes as soon as I open the camera",
    "The screen stays black after the logo",
    "My messages are not being delivered",
    "Payment failed and the money was deducted",
    "Stuck on the loading screen",
    "Notifications stopped working yesterday",
    "It deleted all my notes",
    "The verification code never arrives",
]
BRANDS = [
    "Facebook",
    "Spotify",
    "Comcast",
    "United",
    "Slack",
    "Discord",
    "Ryanair",
    "Zorblat",
    "Acme",
    "@plantr",
]
BRAND_SENTENCES = [
    "I love {}",
    "{} is terrible",
    "{} keeps crashing on my phone",
    "Thanks {}, that was quick and easy",
    "I have been waiting three hours for {} to answer",
    "{} works well for me",
    "Never using {} again",
]


@pytest.fixture(scope="module")
def scorer():
    return Scorer()


def assert_mostly(verdicts):
    wrong = [text for text, right in verdicts.items() if not right]
    assert len(wrong) <= round((1 - MIN_SHARE_RIGHT) * len(verdicts), 6), wrong


@pytest.mark.parametrize("kind", ["review", "post"])
@pytest.mark.parametrize("group", GROUPS)
def test_wording(scorer, group, kind):
    labels = {text: label for label, texts in GROUPS[group].items() for text in texts}
    scores = scorer.score(labels, kind)
    assert_mostly({text: s.sentiment == labels[text] for text, s in zip(labels, scores, strict=True)})


@pytest.mark.parametrize("kind", ["review", "post"])
def test_a_plain_fault_report_is_negative_or_tagged(scorer, kind):
    scores = zip(FAULT_REPORTS, scorer.score(FAULT_REPORTS, kind), strict=True)
    assert_mostly({text: score.sentiment == "negative" or score.bug_report for text, score in scores})


def test_the_absence_of_trouble_is_not_trouble(scorer):
    texts = [
        "No crashes and no complaints",
        "No problems so far",
        "Works without any issues",
        "It never crashes, great app",
        "Zero bugs, runs smoothly",
    ]
    scores = zip(texts, scorer.score(texts), strict=True)
    assert_mostly({text: score.sentiment != "negative" and not score.bug_report for text, score in scores})


def test_bug_reports_and_feature_requests_are_told_apart(scorer):
    tags = {
        "It crashes every time I open a photo": (True, False),
        "Since the update it won't sync, please fix": (True, False),
        "The app freezes and shows an error": (True, False),
        "Please add a dark mode": (False, True),
        "I wish there was an option to export my data": (False, True),
        "It would be nice to have folders": (False, True),
        "Best game ever": (False, False),
        "Love it, so easy to use": (False, False),
        "Too expensive": (False, False),
        "Awful": (False, False),
    }
    scores = zip(tags, scorer.score(tags), strict=True)
    assert_mostly({text: (score.bug_report, score.feature_request) == tags[text] for text, score in scores})


@pytest.mark.parametrize("kind", ["review", "post"])
@pytest.mark.parametrize("sentence", BRAND_SENTENCES)
def test_swapping_the_brand_does_not_flip_a_sentence(scorer, sentence, kind):
    scores = scorer.score([sentence.format(brand) for brand in BRANDS], kind)
    sentiments = dict(zip(BRANDS, (score.sentiment for score in scores), strict=True))
    assert len(set(sentiments.values())) == 1, sentiments
