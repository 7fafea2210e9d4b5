"""Splits text into clauses of lower-case words, and knows the words that carry no subject matter."""

import re
import unicodedata

# Links, handles and masked contact details are not words that anyone said.
_NOT_PROSE = re.compile(r"https?://\S+|@\w+|\[(?:email|phone)\]")
# Only "can't" and its like keep theirs.
_OTHER_APOSTROPHE = re.compile(r"'(?!(?<=\w')t\b)")
CLAUSE_END = "."
_CLAUSE_ENDS = ".,;:!?()\n…。"
# The range is the vowel signs of Indic scripts, which `\w` leaves out.
_IN_WORD = re.compile(r"[\w'\u0900-\u0dff]")


class _Separators(dict[int, str]):
    """A table for `str.translate`, which splits several times faster than a regular expression."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        self[code] = (
            CLAUSE_END if character in _CLAUSE_ENDS else character if _IN_WORD.match(character) else " "
        )
        return self[code]


_SEPARATORS = _Separators()
# Faster again, for most texts.
_ASCII_SEPARATORS = bytes(ord(_SEPARATORS[code]) for code in range(128)).ljust(256)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = word_set(
    "no not never cannot cant can't dont don't doesnt doesn't didnt didn't wont won't isnt isn't wasn't "
    "aren't haven't hasn't couldn't unable without zero "
    "pas jamais aucun aucune sans impossible "
    "tidak tak gak ga gk nggak ngga gx tdk belum tanpa "
    "não nao nunca sem sin nicht kein keine ohne nie"
)

# Keyed by the name of the language's Snowball stemmer, where there is one.
FUNCTION_WORDS = {
    "english": word_set(
        "a about after again all also am an and any anything app application apps are as at be because "
        "been before being but by can could d did do does doing even ever for from get getting got had has "
        "have having he her here him his how i if im in into is it its just like ll m me more most much my "
        "now of on one only or other our out please re really s same she should so some still such than "
        "that the their them then there these they thing this those to too u up us use using ve very was "
        "we were what when where which while who why will with would you your"
    ),
    "french": word_set(
        "a ai alors app appli application après as au aussi aux avais avait avec avoir bien bonjour c ca "
        "ce cela ces cet cette comme d dans de depuis des donc du elle en encore est et faire fait faut il "
        "ils j je l la le les leur lui m ma mais me merci mes moi mon même n ne nos notre nous on ont ou "
        "où par peut peux plus pour qu quand que qui quoi rien s sa se ses si son sont suis sur t toujours "
        "tous tout toute trop très un une vos votre vous vraiment y à ça était été être"
    ),
    "indonesian": word_set(
        "ada aja akan aku apa apk aplikasi aplikasinya atau banget baru bisa bs buat dah dan dari dengan "
        "dgn di dong ini itu jadi jd juga kalau kalo kami karena ke kenapa kita knp kok lagi lah lebih "
        "malah masih mau mohon nih nya pada padahal saat saja sama sangat saya sih sudah sy tapi terus "
        "tolong tp udah udh untuk ya yang yg"
    ),
    "spanish": word_set(
        "a al aplicación app como con cuando de del el en es esta este está ha hay la las le lo los me mi "
        "muy más o para pero por porque que se si solo su todo un una y ya yo"
    ),
    "portuguese": word_set(
        "a agora ao aplicativo app as com como da de do e ele em era essa esse esta estou está eu foi isso "
        "já mais mas me meu minha muito na o os ou para por pra quando que se ser só tem tenho um uma é"
    ),
    "german": word_set(
        "aber als am an app auch auf bei bin da das dass dem den der die diese ein eine einen es für habe "
        "hat ich im immer in ist ja kann man mehr meine mich mir mit nach noch nur oder schon sehr sich "
        "sie sind so und von war was wenn werden wie wird zu"
    ),
}


def clauses(text: str) -> list[list[str]]:
    return [words for clause in plain(text).split(CLAUSE_END) if (words := clause.split())]


def plain(text: str) -> str:
    """Nothing but lower-case words, spaces and `CLAUSE_END`."""
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    if "://" in text or "@" in text or "[" in text:
        text = _NOT_PROSE.sub(",", text)
    if "'" in text:
        text = _OTHER_APOSTROPHE.sub(" ", text)
    return (
        text.encode().translate(_ASCII_SEPARATORS).decode() if text.isascii() else text.translate(_SEPARATORS)
    )
