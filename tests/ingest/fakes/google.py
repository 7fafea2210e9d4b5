import json
import os
from functools import cache
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.ingest.fakes.service import AUTHOR, SECRET, Answer, FakeService, pem

APP = "com.example.plantr"


def play_reply(payload):
    envelope = [
        ["wrb.fr", "oCPfdb", None if payload is None else json.dumps(payload), None, None, None, "generic"]
    ]
    return Answer(b")]}'\n\n" + json.dumps(envelope).encode(), headers={"Set-Cookie": "NID=511; Path=/"})


def play_row(entry):
    seconds = int(entry.changed_at.timestamp())
    reply = [None, "Thanks for writing.", [seconds + 60, 0]]
    author = [AUTHOR, [None, 2, None, [None, None, "https://example.invalid/avatar"]]]
    return [
        f"r-{entry.number}",
        author,
        entry.stars,
        None,
        entry.text,
        [seconds, 0],
        0,
        reply,
        None,
        None,
        entry.version,
    ]


class FakePlay(FakeService):
    def spec(self):
        return {"type": "play", "app": APP, "base_url": self.url}

    def answer(self, request):
        if request.path == "/store/apps/details":
            return Answer(b"<html></html>", 200 if request.query["id"] == APP else 404)
        assert (request.method, request.path) == ("POST", "/_/PlayStoreUi/data/batchexecute")
        [[[call, inner, _, _]]] = json.loads(parse_qs(request.body.decode())["f.req"][0])
        _, (_, sort, (_, *cursor), _, filters), (app, _) = json.loads(inner)
        assert (call, sort, len(filters)) == ("oCPfdb", 2, 9)
        if app != APP:
            return play_reply([None, None, []])
        if cursor and "NID=511" not in request.headers.get("Cookie", ""):
            return play_reply(None)
        # Real tokens are base64, whose plus signs a form would turn into spaces.
        fault, entries, after = self.page(cursor and cursor[1].removeprefix("Cs+"))
        return fault or play_reply(
            [[play_row(entry) for entry in entries] or None, [None, after and f"Cs+{after}"], []]
        )


@cache
def _key():
    return rsa.generate_private_key(65537, 2048)


class FakePlayApi(FakeService):
    accepts_key = True

    def spec(self):
        account = {
            "client_email": "monitor@example.invalid",
            "private_key": pem(_key()),
            "private_key_id": "k1",
            "token_uri": f"{self.url}/token",
        }
        os.environ["PLAY_SERVICE_ACCOUNT_KEY"] = json.dumps(account)
        return {"type": "play-api", "app": APP, "base_url": self.url}

    def answer(self, request):
        if request.path == "/token":
            return self._grant(parse_qs(request.body.decode()))
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return Answer({"error": {"code": 401}}, 401)
        if request.path != f"/androidpublisher/v3/applications/{APP}/reviews":
            return Answer({"error": {"code": 404}}, 404)
        assert int(request.query["maxResults"]) <= 100
        fault, entries, after = self.page(request.query.get("token"))
        body = {"reviews": [self._review(entry) for entry in entries]} if entries else {}
        return fault or Answer(body | ({"tokenPagination": {"nextPageToken": after}} if after else {}))

    def _grant(self, form):
        claims = jwt.decode(
            form["assertion"][0], _key().public_key(), ["RS256"], audience=f"{self.url}/token"
        )
        assert claims["scope"] == "https://www.googleapis.com/auth/androidpublisher"
        assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
        if not self.accepts_key:
            return Answer({"error": "invalid_grant"}, 400)
        return Answer({"access_token": SECRET, "expires_in": 3599})

    def _review(self, entry):
        comment = {
            "text": entry.text if "\t" in entry.text else f"\t{entry.text}",
            "starRating": entry.stars,
            "lastModified": {"seconds": str(int(entry.changed_at.timestamp())), "nanos": 0},
            "reviewerLanguage": "de_DE",
            **({"appVersionName": entry.version} if entry.version else {}),
        }
        comments = [{"developerComment": {"text": "Thanks for writing."}}, {"userComment": comment}]
        return {"reviewId": f"r-{entry.number}", "authorName": AUTHOR, "comments": comments}
