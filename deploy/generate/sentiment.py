"""The dashboard of what people are saying."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from deploy.generate.panels import (
    DATASOURCE,
    PUBLIC_URL,
    Column,
    Panel,
    assemble,
    bars,
    chart,
    figure,
    listing,
    setting,
    stacked,
)

SUBJECT = 'subject=~"$subject"'
STREAM = f'{SUBJECT}, source=~"$source"'
WINDOW = f'{STREAM}, window="$window"'
SCORED = 'sentiment!="unscored"'
NEGATIVE = 'sentiment="negative"'
SENTIMENT_COLORS = {"negative": "red", "neutral": "yellow", "positive": "green", "unscored": "gray"}


def sentiment_dashboard() -> models.Dashboard:
    window = (
        dashboard.CustomVariable("window")
        .label("Window")
        .description(
            "In event time. Google Play shows reviews about a day late, so its short windows are empty."
        )
        .values("1h,24h,7d,30d")
        .current(models.VariableOption(text="7d", value="7d"))
    )
    board = dashboard.Dashboard("moodwatch: sentiment").time("now-7d", "now")
    board.variables([_label_variable("subject", ""), _label_variable("source", SUBJECT), window])
    return assemble(board, "moodwatch-sentiment", [*_figures(), _incidents(), *_details()])


def _figures() -> list[Panel]:
    return [
        figure(
            "Open incidents",
            "Acknowledged ones included.",
            f"sum(max by (subject) (moodwatch_incident_open{{{SUBJECT}}}))",
            red_from=1,
        ),
        figure(
            "Worse releases",
            "Versions received worse than the one before.",
            f"sum(max by (subject, version) (moodwatch_release_worse{{{SUBJECT}}}))",
            red_from=1,
        ),
        figure("Negative, last $window", "Of the mentions that have a sentiment.", _share(""), "percentunit"),
        figure("Mentions, last $window", "After edits and deletions.", _mentions("")),
        figure(
            "Mentions, all time",
            "After edits and deletions, undated ones included.",
            f"sum(max by (subject, source, sentiment) (moodwatch_current_mentions{{{STREAM}}}))",
        ),
        figure(
            "Sources learning",
            "A source cannot raise an incident until it has a baseline.",
            f"sum(max by (subject, source) (moodwatch_detector_learning{{{STREAM}}}))",
        ),
    ]


def _incidents() -> Panel:
    def each(name: str) -> str:
        return f"max by (subject, incident) (moodwatch_incident_{name}{{{SUBJECT}}})"

    columns = [
        Column("Began", f"1000 * {each('start_timestamp_seconds')}", "dateTimeFromNow"),
        Column("Negative", each("negative_ratio"), "percentunit"),
        Column("Baseline", each("baseline_ratio"), "percentunit"),
        Column("Mentions", each("mentions")),
    ]
    link = {"title": "Evidence", "url": PUBLIC_URL + "/incidents/${__value.raw}", "targetBlank": True}
    panel = listing(
        "Incidents", "Follow an incident's link for its phrases and examples.", columns, "None open"
    )
    return panel.span(24).height(5).override_by_name("incident", [setting("links", [link])])


def _details() -> list[Panel]:
    stream = "{{subject}} on {{source}}"
    shares = {
        stream: _share("subject, source"),
        f"{stream}, baseline": f"max by (subject, source) (moodwatch_baseline_negative_ratio{{{STREAM}}})",
    }
    dashed = setting("custom.lineStyle", {"fill": "dash", "dash": [10, 10]})
    topics = f'max by (subject, topic) (moodwatch_topic_mentions{{{SUBJECT}, window="$window"}})'
    return [
        chart(
            "Negative share, last $window", "Each source against its own baseline.", shares, "percentunit"
        ).override_by_regexp("/, baseline$/", [dashed]),
        stacked(
            chart(
                "Mentions by sentiment, last $window",
                "Counted at the time they were written, so a backfill is no spike.",
                {"{{sentiment}}": _mentions("sentiment")},
            ),
            SENTIMENT_COLORS,
        ),
        bars(
            "Topics, last $window",
            "Mentions that match each topic's keywords and are not positive, from all sources.",
            "{{topic}}",
            f"sort_desc(sum by (topic) ({topics}))",
        ).no_value("Topics are counted over 1h, 24h and 7d"),
        _versions(),
        chart(
            "Mean score, last $window",
            "Positive minus negative probability, from -1 to 1.",
            {stream: f"max by (subject, source) (moodwatch_window_mean_score{{{WINDOW}}})"},
        ),
        chart(
            "Unreadable, last $window",
            "Empty, or in a language that the model does not know.",
            {stream: f"max by (subject, source) (moodwatch_window_unreadable_ratio{{{WINDOW}}})"},
            "percentunit",
        ),
    ]


def _versions() -> Panel:
    def count(sentiment: str) -> str:
        each = f"max by (subject, version, sentiment) (moodwatch_version_mentions{{{SUBJECT}, {sentiment}}})"
        return f"sum by (subject, version) ({each})"

    columns = [
        Column("Mentions", count(SCORED)),
        Column("Negative", f"{count(NEGATIVE)} / ({count(SCORED)} > 0)", "percentunit"),
        Column("Worse", f"max by (subject, version) (moodwatch_release_worse{{{SUBJECT}}})", "bool_yes_no"),
    ]
    return listing(
        "Versions, last 7d", "The highest and the busiest, from all sources.", columns, "No versions"
    )


def _mentions(by: str, sentiment: str = 'sentiment!=""') -> str:
    """`max` first, because every server exports the same counts."""
    each = f"max by (subject, source, sentiment) (moodwatch_window_mentions{{{WINDOW}, {sentiment}}})"
    return f"sum by ({by}) ({each})"


def _share(by: str) -> str:
    """An empty window has no share, rather than 0/0."""
    return f"{_mentions(by, NEGATIVE)} / ({_mentions(by, SCORED)} > 0)"


def _label_variable(label: str, within: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values(moodwatch_current_mentions{{{within}}}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(models.VariableOption(text="All", value="$__all"))
    )
