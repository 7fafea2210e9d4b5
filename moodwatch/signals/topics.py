"""Sorts mentions into topics by keyword."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress, count, takewhile

from moodwatch.errors import MoodwatchError
from moodwatch.signals.words import CLAUSE_END, NEGATIONS, clauses, plain, word_set
from moodwatch.store.history import EXCERPT_CHARACTERS

# Each topic is three series of a gauge for every subject.
MAX_TOPICS = 30
# Raise it when the same keywords would match other texts, and the search index is built again.
_RULES_VERSION = 1

# Things that nobody wants, so that "no crashes" is praise. "No support" and "can't log in" are not.
_TROUBLES = {
    "crashes": "crash, freeze, froze, frozen, force close, force closing, keeps closing, keeps stopping, "
    "black screen, white screen, plantage, plante, se ferme, keluar sendiri, se cierra, travando, "
    "absturz, stürzt",
    "ads": "ad, advert, advertisement, advertising, commercials, pub, publicité, iklan, anuncio, anúncio, "
    "publicidad, propaganda, werbung",
    "speed": "slow, slowly, lag, laggy, lagging, sluggish, buffering, takes forever, lent, lente, lenteur, "
    "lambat, lemot, lelet, lento, lenta, langsam",
    "price": "expensive, overpriced, paywall, too costly, trop cher, mahal, caro, teuer",
}
_FEATURES = {
    "login": "login, log in, logging in, logged in, logged out, log on, sign in, signin, sign up, signup, "
    "password, otp, 2fa, verification code, locked out, connecter, connexion, mot de passe, identifiant, "
    "masuk, verifikasi, kata sandi, iniciar sesión, contraseña, senha, anmelden, anmeldung, passwort",
    "payments": "payment, pay, refund, charged, billing, transaction, checkout, purchase, paiement, payer, "
    "remboursement, pembayaran, bayar, transaksi, pago, pagamento, reembolso, zahlung",
    "speed": "loading, speed",
    "support": "support, customer service, customer care, help desk, helpdesk, helpline, service client, "
    "assistance, layanan pelanggan, soporte, suporte, atendimento, kundenservice",
    "price": "price, subscription, fee, prix, abonnement, harga, precio, preço, preis",
}
DEFAULT_TOPICS = {
    topic: [word for group in (_TROUBLES, _FEATURES) for word in group.get(topic, "").split(", ") if word]
    for topic in ("crashes", "login", "payments", "ads", "speed", "support", "price")
}

# Words that may stand between a negation and the trouble it denies: "haven't had a single crash".
_LINKING_WORDS = word_set(
    "a an any annoying at all ever even experienced had has have longer many more much once or nor seen "
    "single so that too very ada de d"
)
# "Can't open it without crashing" reports a crash.
_INABILITIES = word_set("cannot cant can't couldn't unable impossible won't wont")
_PROBLEMS = word_set("problem problems issue issues trouble error errors")


def _forms(keyword: str) -> set[tuple[str, ...]]:
    """With English endings on the last word. A stemmer would also take "added" for "ad"."""
    words = [word for clause in clauses(keyword) for word in clause]
    if not words:
        raise MoodwatchError(f"the topic keyword {keyword!r} has no word in it; correct it under [topics]")
    last = words[-1]
    root = last.removesuffix("e") if len(last) > 3 else last
    return {(*words[:-1], form) for form in (last, f"{last}s", f"{root}es", f"{root}ed", f"{root}ing")}


_TROUBLE_FORMS = {
    form
    for keywords in (*_TROUBLES.values(), "bug, glitch, error, spam")
    for keyword in keywords.split(", ")
    for form in _forms(keyword)
}


class Topics:
    """The default topics, with the configured ones added or put in their place. No keywords removes one."""

    def __init__(self, configured: Mapping[str, Sequence[str]]) -> None:
        keywords = {topic: words for topic, words in {**DEFAULT_TOPICS, **configured}.items() if words}
        if len(keywords) > MAX_TOPICS:
            raise MoodwatchError(f"there are {len(keywords)} topics; keep [topics] to {MAX_TOPICS} in all")
        self.names = list(keywords)
        described = repr((_RULES_VERSION, [(topic, list(words)) for topic, words in keywords.items()]))
        self.fingerprint = hashlib.blake2b(described.encode(), digest_size=8).hexdigest()
        self._by_first_word: defaultdict[str, list[tuple[tuple[str, ...], str]]] = defaultdict(list)
        for topic, words in keywords.items():
            for form in {form for keyword in words for form in _forms(keyword)}:
                self._by_first_word[form[0]].append((form, topic))
        self._first_words = frozenset(self._by_first_word)

    def of(self, text: str) -> set[str]:
        found = set()
        for clause in plain(text[:EXCERPT_CHARACTERS]).split(CLAUSE_END):
            if self._first_words.isdisjoint(words := clause.split()):
                continue
            for start in compress(count(), map(self._first_words.__contains__, words)):
                for form, topic in self._by_first_word[words[start]]:
                    end = start + len(form)
                    if tuple(words[start:end]) == form and not _is_denied(words, start, end):
                        found.add(topic)
        return found


def _is_denied(words: list[str], start: int, end: int) -> bool:
    if tuple(words[start:end]) not in _TROUBLE_FORMS and _PROBLEMS.isdisjoint(words[end : end + 1]):
        return False
    before = words[max(start - 8, 0) : start]
    linking = takewhile(lambda word: word in _LINKING_WORDS or (word,) in _TROUBLE_FORMS, reversed(before))
    before = before[: len(before) - len(list(linking))]
    return bool(before) and before[-1] in NEGATIONS and _INABILITIES.isdisjoint(before[:-1])
