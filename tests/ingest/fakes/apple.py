import os
import re
from datetime import timedelta, timezone

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.ingest.fakes.service import AUTHOR, Answer, FakeService, pem

APP = "1234567890"


def _pacific(entry):
    return entry.changed_at.astimezone(timezone(timedelta(hours=-7))).isoformat()


class FakeAppStore(FakeService):
    describes_app = False

    def spec(self):
        return {"type": "appstore", "app": APP, "base_url": self.url}

    def answer(self, request):
        pattern = r"/[a-z]{2}/rss/customerreviews/page=(\d+)/id=(\d+)/sortby=mostrecent/json"
        number, app = re.fullmatch(pattern, request.path).groups()
        page = int(number)
        if page > 10:
            return Answer(b"CustomerReviews RSS page depth is limited to 10", 400)
        feed = {"link": [{"attributes": {"rel": "alternate"}}]}
        if app == APP:
            feed["link"].append({"attributes": {"rel": "self"}})
            listed = self.listed()[(page - 1) * self.page_size : page * self.page_size]
            entries = [{"im:name": {"label": "Plantr"}, "id": {"label": APP}}] * self.describes_app
            if entries := entries + [self._entry(entry) for entry in listed]:
                feed["entry"] = entries if len(entries) > 1 else entries[0]
        return self.fault(page) or Answer({"feed": feed})

    def _entry(self, entry):
        title, _, content = entry.text.rpartition("\t")
        labels = {"id": str(entry.number), "updated": _pacific(entry), "title": title, "content": content}
        labels |= {"im:rating": str(entry.stars)} | ({"im:version": entry.version} if entry.version else {})
        author = {"author": {"name": {"label": AUTHOR}}} if entry.version else {}
        return {key: {"label": label} for key, label in labels.items()} | author


class FakeAppStoreConnect(FakeService):
    lists_versions = True

    def spec(self):
        if not hasattr(self, "key"):
            self.key = ec.generate_private_key(ec.SECP256R1())
            os.environ["APP_STORE_CONNECT_KEY"] = pem(self.key)
        return {
            "type": "appstore-connect",
            "app": APP,
            "key_id": "K1",
            "issuer_id": "I1",
            "base_url": self.url,
        }

    def answer(self, request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        claims = jwt.decode(token, self.key.public_key(), ["ES256"], audience="appstoreconnect-v1")
        assert claims["exp"] - claims["iat"] <= 20 * 60
        if (jwt.get_unverified_header(token)["kid"], claims["iss"]) != ("K1", "I1"):
            return Answer({"errors": [{"code": "NOT_AUTHORIZED"}]}, 401)
        if request.path == f"/v1/apps/{APP}/appStoreVersions":
            versions = sorted({entry.version for entry in self.entries if entry.version})
            data = [
                {"id": f"v-{name}", "attributes": {"versionString": name, "createdDate": name}}
                for name in versions
            ]
            return Answer({"data": data, "links": {}}, 200 if self.lists_versions else 403)
        entries = self.listed()
        if version := re.fullmatch(r"/v1/appStoreVersions/v-(.+)/customerReviews", request.path):
            entries = [entry for entry in entries if entry.version == version[1]]
        elif request.path != f"/v1/apps/{APP}/customerReviews":
            return Answer({"errors": [{"code": "NOT_FOUND"}]}, 404)
        assert request.query["sort"] == "-createdDate"
        fault, entries, after = self.page(request.query.get("cursor"), entries)
        links = {"next": f"{self.url}{request.path}?cursor={after}&limit=200"} if after else {}
        return fault or Answer({"data": [self._review(entry) for entry in entries], "links": links})

    def _review(self, entry):
        title, _, body = entry.text.rpartition("\t")
        attributes = {"rating": entry.stars, "title": title, "body": body, "createdDate": _pacific(entry)}
        return {"id": f"00000000-{entry.number:04}", "attributes": attributes | {"reviewerNickname": AUTHOR}}
