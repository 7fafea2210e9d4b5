"""The shipped model's language check, on model-written texts."""

import pytest

from moodwatch import Scorer

READABLE = [
    *("good", "ok", "meh", "Useless", "buggy", "laggy", "superb", "scam", "thx", "Excellent", "wow", "10/10"),
    *("👍", "😡😡😡", "❤️", "⭐⭐⭐⭐⭐", "🇧🇷", "🩷", "▶️", ":("),
    "Helps me learn Spanish, gracias!",
    "verry usefull aplication but it crashs",
    "Deja vu: Jose Mourinho loses to Real Sociedad again",
    "Contact me at [email] or [phone]",
]
FOREIGN = [
    "Aplikasinya sering error dan tidak bisa dibuka",
    "mantap",
    "Impossible de me connecter depuis la mise à jour",
    "O aplicativo trava toda hora, péssimo",
    "muito bom",
    "No puedo iniciar sesión desde ayer",
    "Die App stürzt ständig ab",
    "Non funziona più dopo l'aggiornamento",
    "De app werkt niet meer na de update",
    "Aplikacja nie działa po aktualizacji",
    "Ứng dụng không hoạt động",
    *("ужасно", "التطبيق لا يعمل", "アプリが落ちます", "很好", "앱이 안 열려요", "ดีมาก", "बहुत अच्छा"),
]


@pytest.mark.parametrize(("texts", "turned_away"), [(READABLE, False), (FOREIGN, True)])
def test_english_and_emoji_are_scored_and_other_languages_are_not(texts, turned_away):
    scores = dict(zip(texts, Scorer().score(texts), strict=True))
    assert [text for text, score in scores.items() if (score.sentiment == "unscored") != turned_away] == []


def test_an_unscored_text_has_probabilities_but_no_tags():
    for score in Scorer().score(FOREIGN):
        assert score.negative is not None
        assert not score.bug_report
        assert not score.feature_request
