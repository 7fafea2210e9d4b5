"""What there is to see. The page draws these, and the API returns them as they are."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from starlette.exceptions import HTTPException

from moodwatch.mention import optional_time
from moodwatch.settings import Settings
from moodwatch.signals.activity import Activity
from moodwatch.signals.incidents import Incident, get_incident, list_incidents
from moodwatch.signals.overview import Overview, incident_timeline, overview, ranked_subjects
from moodwatch.signals.releases import Release, Versions, version_key, with_evidence
from moodwatch.signals.timeline import Timeline
from moodwatch.signals.topics import Topics
from moodwatch.store.database import Store
from moodwatch.store.exporting import exported_fields, write_csv, write_json_lines
from moodwatch.store.history import streams_of
from moodwatch.store.loaded_index import LoadedIndex
from moodwatch.store.matching import load_mentions, match, scan_for
from moodwatch.store.scan import Scan
from moodwatch.store.search_blocks import full_blocks, is_behind, stored_blocks
from moodwatch.store.search_terms import Search, as_filter
from moodwatch.store.sources import source_health
from moodwatch.web.queries import ExportQuery, MentionsQuery, OverviewQuery, ReleasesQuery, cursor

LISTED_INCIDENTS = 100
VERSIONS_PER_PAGE = 15
_USUAL_FIELDS = ("time", "subject", "source", "version", "model", "sentiment", "topics", "letters")
_OFFERED_VERSIONS = 200
_EXPORT_PART_MENTIONS = 2_000


class DatedRelease(Release, frozen=True, kw_only=True):
    first_seen_at: datetime | None


class Releases(msgspec.Struct, frozen=True, kw_only=True):
    subject: str | None = None
    total_versions: int = 0
    selected: Release | None = None
    versions: list[DatedRelease] = []


class MentionPage(msgspec.Struct, frozen=True, kw_only=True):
    total: int
    skipped: int
    # The `after` of the next page.
    next: str | None
    mentions: list[dict[str, Any]]


class Choices(msgspec.Struct, frozen=True, kw_only=True):
    """The values that filters can take."""

    subjects: list[str]
    sources: list[str]
    topics: list[str]
    versions: list[str]


class Views:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self._settings = settings
        self._topics = Topics(settings.topics)
        self._loaded = LoadedIndex()
        # Now, so that the first visitor does not wait for it.
        with store.reading() as connection:
            Scan(connection, self._topics, self._loaded).load(_USUAL_FIELDS)

    def indexing_progress(self) -> float | None:
        """The share of the search index that is built, while enough is missing to slow the page."""
        with self.store.reading() as connection:
            stored = len(stored_blocks(connection, self._topics))
            return stored / full_blocks(connection) if is_behind(connection, stored) else None

    def subjects(self) -> list[str]:
        """The one that most needs a look comes first."""
        now = datetime.now(UTC)
        with self.store.reading() as connection:
            return ranked_subjects(connection, source_health(connection, now), now)

    def overview(self, query: OverviewQuery) -> Overview:
        with self.store.reading() as connection:
            options = msgspec.structs.asdict(query)
            found = overview(
                Scan(connection, self._topics, self._loaded), self._settings, datetime.now(UTC), **options
            )
        if query.subject and not found.total_subjects:
            raise _no_such_subject(query.subject)
        return found

    def incidents(self, subject: str | None) -> list[Incident]:
        return list_incidents(
            self.store, self._settings, subject=subject, limit=LISTED_INCIDENTS, with_evidence=False
        )

    def incident(self, incident_id: int, *, with_evidence: bool = True) -> Incident:
        return get_incident(self.store, self._settings, incident_id, with_evidence=with_evidence)

    def timeline(self, incident: Incident) -> Timeline:
        with self.store.reading() as connection:
            return incident_timeline(Scan(connection, loaded=self._loaded), incident, datetime.now(UTC))

    def timeline_and_mentions(self, incident: Incident, query: MentionsQuery) -> tuple[Timeline, MentionPage]:
        """Together, since they read the same fields."""
        with self.store.reading() as connection:
            scan = Scan(connection, loaded=self._loaded)
            return incident_timeline(scan, incident, datetime.now(UTC)), self._mentions(scan, query)

    def releases(self, query: ReleasesQuery) -> Releases:
        subjects = self.subjects()
        if query.subject and query.subject not in subjects:
            raise _no_such_subject(query.subject)
        if not subjects:
            return Releases()
        subject = query.subject or subjects[0]
        with self.store.reading() as connection:
            activity = Activity(Scan(connection, loaded=self._loaded), subject)
            versions = Versions(subject, activity.version_counts())
            if not (names := versions.newest_first):
                return Releases(subject=subject)
            selected = with_evidence(activity.scan, versions.judge(query.version or names[0]), self._topics)
        first_seen = activity.earliest_by("version")
        listed = [
            DatedRelease(
                **msgspec.structs.asdict(versions.judge(name)),
                first_seen_at=optional_time(first_seen.get(name)),
            )
            for name in names[(query.page - 1) * VERSIONS_PER_PAGE :][:VERSIONS_PER_PAGE]
        ]
        return Releases(subject=subject, total_versions=len(names), selected=selected, versions=listed)

    def mentions(self, query: MentionsQuery) -> MentionPage:
        with self.store.reading() as connection:
            return self._mentions(scan_for(connection, query, self._topics, self._loaded), query)

    def _mentions(self, scan: Scan, query: MentionsQuery) -> MentionPage:
        found = match(scan, query, query.place)
        return MentionPage(
            total=found.total,
            skipped=found.skipped,
            next=cursor(found.more_after) if found.more_after else None,
            mentions=[
                exported_fields(revision)
                | {"predicted": revision.predicted, "topics": sorted(self._topics.of(revision.text))}
                for revision in load_mentions(scan.connection, found.numbers)
            ],
        )

    def choices(self, subject: str | None) -> Choices:
        with self.store.reading() as connection:
            streams, scan = streams_of(connection), Scan(connection, loaded=self._loaded)
            codes = scan.select(as_filter(Search(subject=subject)), "version")["version"]
        names = scan.names("version")
        versions = filter(None, (names[code] for code in np.flatnonzero(np.bincount(codes))))
        return Choices(
            subjects=sorted({stream.subject for stream in streams}),
            sources=sorted({stream.source for stream in streams if subject in (None, stream.subject)}),
            topics=self._topics.names,
            versions=sorted(versions, key=version_key, reverse=True)[:_OFFERED_VERSIONS],
        )

    def export(self, query: ExportQuery) -> Iterator[bytes]:
        """Searches at once, so that a bad search is an error and not an empty file."""
        with self.store.reading() as connection:
            numbers = match(scan_for(connection, query, self._topics, self._loaded), query).numbers
        return self._exported(numbers, query.format == "csv")

    def _exported(self, numbers: NDArray[np.int64], as_csv: bool) -> Iterator[bytes]:
        if as_csv:
            # Without the mark, Excel garbles every accent and emoji.
            yield "\N{BYTE ORDER MARK}".encode()
        for start in range(0, max(len(numbers), 1), _EXPORT_PART_MENTIONS):
            output = io.BytesIO()
            # A transaction for each part, so that a slow download holds no snapshot open.
            with self.store.reading() as connection:
                revisions = load_mentions(connection, numbers[start : start + _EXPORT_PART_MENTIONS])
                if as_csv:
                    write_csv(revisions, output, header=start == 0)
                else:
                    write_json_lines(revisions, output)
            yield output.getvalue()


def _no_such_subject(subject: str) -> HTTPException:
    return HTTPException(404, f"there is no subject {subject[:100]!r}; the overview lists them")
