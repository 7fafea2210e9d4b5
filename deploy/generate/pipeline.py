"""The dashboard of moodwatch's own health."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as models

from deploy.generate.panels import Column, Panel, assemble, chart, figure, listing, stacked

OUTCOME_COLORS = {"success": "green", "empty": "blue", "partial": "yellow", "failed": "red"}


def pipeline_dashboard() -> models.Dashboard:
    board = dashboard.Dashboard("moodwatch: pipeline").time("now-6h", "now")
    return assemble(board, "moodwatch-pipeline", [*_figures(), _sources(), *_flow(), *_processes()])


def _figures() -> list[Panel]:
    return [
        figure(
            "Processes down",
            "Scrape targets that do not answer.",
            'sum(1 - up{job=~"moodwatch.*"})',
            red_from=1,
        ),
        figure("Workers", "Those that answer.", "count(moodwatch_worker_model_info) or vector(0)"),
        figure(
            "Since the detector ran",
            "No incident can open while it is stopped.",
            "time() - (max(moodwatch_detector_last_run_timestamp_seconds) > 0)",
            "s",
            red_from=600,
        ),
        figure("Dead letters", "Input set aside, all time.", "max(moodwatch_dead_letters_total)"),
        figure(
            "Records expired",
            "Deleted by Kafka before they were read, since the workers started.",
            "max(moodwatch_worker_expired_records_total)",
            red_from=1,
        ),
        figure(
            "Notifications waiting",
            "Messages to `notify` addresses that are not delivered yet.",
            "max(moodwatch_notifications_pending)",
            red_from=1,
        ),
    ]


def _sources() -> Panel:
    def each(name: str) -> str:
        return f"max by (feed, subject) (moodwatch_source_{name})"

    columns = [
        Column("Overdue", f"{each('stale_timestamp_seconds')} < bool time()", "bool_yes_no"),
        Column("Since success", f"time() - ({each('last_success_timestamp_seconds')} > 0)", "s"),
        Column("Newest mention's age", f"time() - ({each('newest_mention_timestamp_seconds')} > 0)", "s"),
        Column("Failures in a row", each("consecutive_failures")),
        Column("Spent this month", each("spent_dollars"), "currencyUSD"),
        Column("Budget", each("budget_dollars"), "currencyUSD"),
    ]
    description = "Google Play shows reviews about a day late, so its newest mention is at least that old."
    return listing("Sources", description, columns, "No sources").span(24).height(7)


def _flow() -> list[Panel]:
    intake = "max by (subject, source, sentiment) (rate(moodwatch_mentions_total[$__rate_interval]))"
    polls = "max by (feed, outcome) (increase(moodwatch_source_polls_total[1h]))"
    batches = "sum by (le) (rate(moodwatch_worker_batch_duration_seconds_bucket[$__rate_interval]))"
    return [
        chart(
            "New mentions a minute",
            "As they are stored, so a backfill shows here.",
            {"{{subject}} on {{source}}": f"60 * sum by (subject, source) ({intake})"},
        ),
        stacked(
            chart("Polls an hour", "By how they ended.", {"{{outcome}}": f"sum by (outcome) ({polls})"}),
            OUTCOME_COLORS,
        ),
        chart(
            "Records waiting",
            "In Kafka, not yet committed. A record holds one mention or many.",
            {"records": "max(moodwatch_worker_lag_records)"},
        ),
        chart(
            "Delay behind Kafka",
            "The age of the records being stored while others wait; 0 when caught up.",
            {"{{instance}}": "max by (instance) (moodwatch_worker_lag_seconds)"},
            "s",
        ),
        chart(
            "Mentions processed a second",
            "By worker, repeats and deletions included.",
            {"{{instance}}": "sum by (instance) (rate(moodwatch_worker_mentions_total[$__rate_interval]))"},
        ),
        chart(
            "Time for a batch",
            "To decode, score and store it.",
            {
                "median": f"histogram_quantile(0.5, {batches})",
                "99th percentile": f"histogram_quantile(0.99, {batches})",
            },
            "s",
        ),
    ]


def _processes() -> list[Panel]:
    labels = "instance, model, provider"
    workers = [
        Column(
            "GPU present",
            f"max by ({labels}) (moodwatch_worker_model_info * on (job, instance) group_left () "
            "moodwatch_worker_gpu_present)",
            "bool_yes_no",
        )
    ]
    firing = 'count by (alertname, severity) (ALERTS{alertname=~"Moodwatch.*", alertstate="firing"})'
    unknown, sampled = (
        f"sum(rate(moodwatch_worker_{name}_tokens_total[1h]))" for name in ("unknown", "sampled")
    )
    agreement = 'max by (subject, source) (moodwatch_window_star_agreement_ratio{window="7d"})'
    return [
        chart(
            "Agreement with stars, last 7d",
            "How often the model leans the way of one, two, four or five stars.",
            {"{{subject}} on {{source}}": agreement},
            "percentunit",
        ),
        chart(
            "Unknown tokens",
            "A lasting rise means words that the model has not learned.",
            {"share": f"{unknown} / clamp_min({sampled}, 1e-9)"},
            "percentunit",
        ),
        listing("Models in use", "The provider is the one that really runs.", workers, "No workers"),
        listing("Alerts firing", "As Prometheus evaluates them.", [Column("Alerts", firing)], "None"),
    ]
