import html
import os
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from hashlib import sha256

from tests.ingest.fakes.service import AUTHOR, SECRET, Answer, FakeService, iso


def post_id(time, number):
    return ((int(time.timestamp() * 1000) - 1_288_834_974_657) << 22) + number


class FakeX(FakeService):
    posts_billed = 0
    now = staticmethod(lambda: datetime.now(UTC))

    def spec(self):
        os.environ.setdefault("X_BEARER_TOKEN", SECRET)
        return {"type": "x", "query": "Plantr", "base_url": self.url}

    def answer(self, request):
        assert request.path == "/2/tweets/search/recent"
        query, week_ago = request.query, self.now() - timedelta(days=7)
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return Answer({"title": "Unauthorized"}, 401)
        bounds = [
            post_id(datetime.fromisoformat(query[key]), 0) if key in query else None
            for key in ("start_time", "end_time")
        ]
        lowest = int(query["since_id"]) + 1 if "since_id" in query else bounds[0]
        if lowest < post_id(week_ago, 0) or not 10 <= int(query["max_results"]) <= 100:
            return Answer({"title": "Invalid Request"}, 400)
        matches = [entry for entry in self.listed() if lowest <= self._id(entry) < (bounds[1] or 2**63)]
        self.page_size = min(self.page_size, int(query["max_results"]))
        fault, entries, after = self.page(query.get("next_token"), matches)
        if fault:
            return fault
        self.posts_billed += len(entries)
        meta = {"result_count": len(entries)} | ({"next_token": after} if after else {})
        if not entries:
            return Answer({"meta": meta})
        data = [self._post(entry, query["tweet.fields"].split(",")) for entry in entries]
        return Answer({"data": data, "meta": meta | {"newest_id": data[0]["id"]}})

    def _id(self, entry):
        return post_id(entry.changed_at, entry.number)

    def _post(self, entry, fields):
        history = [str(id) for id in dict.fromkeys([post_id(entry.at, entry.number), self._id(entry)])]
        text = html.escape(entry.text, quote=False)
        optional = {"created_at": iso(entry.changed_at), "lang": "en"}
        optional |= {"note_tweet": {"text": text}} if len(text) > 280 else {}
        post = {"id": history[-1], "text": text[:280], "edit_history_tweet_ids": history}
        return post | {field: value for field, value in optional.items() if field in fields}


class FakeMastodon(FakeService):
    def spec(self):
        os.environ.setdefault("MASTODON_TOKEN", SECRET)
        return {"type": "mastodon", "tag": "plantr", "token_env": "MASTODON_TOKEN", "base_url": self.url}

    def listed(self):
        return sorted(self.entries, key=lambda entry: (entry.at, entry.number), reverse=True)

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return Answer({"error": "This method requires an authenticated user"}, 401)
        if request.path != "/api/v1/timelines/tag/plantr":
            return Answer({"error": "Record not found"}, 404)
        assert int(request.query["limit"]) <= 40
        fault, entries, after = self.page(request.query.get("max_id"))
        link = f'<{self.url}{request.path}?max_id={after}>; rel="next", <{self.url}?min_id=1>; rel="prev"'
        return fault or Answer(
            [self._status(entry) for entry in entries], headers={"Link": link} if after else {}
        )

    def _status(self, entry):
        return {
            "id": str(entry.number),
            "uri": f"https://example.invalid/users/{AUTHOR}/statuses/{entry.number}",
            "url": f"https://example.invalid/@{AUTHOR}/{entry.number}",
            "account": {"acct": AUTHOR},
            "created_at": iso(entry.at),
            "edited_at": entry.edited_at and iso(entry.edited_at),
            "language": None,
            "spoiler_text": "",
            "content": entry.text if entry.text.startswith("<p>") else f"<p>{html.escape(entry.text)}</p>",
        }


class FakeRss(FakeService):
    def spec(self):
        return {"type": "rss", "url": f"{self.url}/feeds/{SECRET}/all.xml?key={SECRET}"}

    def answer(self, request):
        items = "".join(
            f'<item><guid isPermaLink="false">{entry.number}</guid><author>{AUTHOR}</author>'
            f"<link>https://example.invalid/t/{entry.number}?key={SECRET}</link>"
            f"<pubDate>{format_datetime(entry.at)}</pubDate>"
            f"<description>{html.escape(f'<p>{html.escape(entry.text)}</p>')}</description></item>"
            for entry in self.entries
        )
        body = f'<rss version="2.0"><channel><title>All</title>{items}</channel></rss>'.encode()
        headers = {"ETag": f'"{sha256(body).hexdigest()}"', "Content-Type": "application/rss+xml"}
        is_unchanged = request.headers["If-None-Match"] == headers["ETag"]
        return self.fault(1) or (Answer(status=304) if is_unchanged else Answer(body, headers=headers))
