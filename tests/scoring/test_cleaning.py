import pytest

from moodwatch.scoring.cleaning import clean


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Not good, never again", "not good, never again"),
        ("It doesn’t work and I can`t log in", "it doesnt work and i cant log in"),
        ("ｇｒｅａｔ 𝐚𝐩𝐩", "great app"),
        ("fast &amp; simple<br />really", "fast & simple really"),
        ("5 < 6 and 7 > 6", "5 < 6 and 7 > 6"),
        ("see https://example.com/a?b=:( now", "see now"),
        ("@one @two_2 hello @three@example.social.", "@ hello @."),
        ("#NotHappy #worst_day", "#not happy #worst day"),
        ("nice👍🏽👍🏽👍🏽❤️", "nice 👍 👍 ❤"),
        ("ok :) or :-( or <3 or </3", "ok 😊 or 😞 or ❤ or 💔"),
        ("Note:Please fix by 10:30", "note:please fix by 10:30"),
        ("goooood baaaad niceeee sweeeet", "good ↑ bad ↑ nice ↑ sweet ↑"),
        ("what?!!!!!", "what?!!"),
        ("this is VERY BAD news for UPI", "this is very bad ↑ news for upi"),
        ("half \ud83d emoji", "half emoji"),
    ],
)
def test_cleaning_keeps_what_carries_sentiment(text, expected):
    assert " ".join(clean(text).split()) == expected
