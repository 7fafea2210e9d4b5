"""The few kinds of panel that both dashboards are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as common_models
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from moodwatch.deployment.alerts import DATASOURCE_UID

DATASOURCE = common_models.DataSourceRef(type_val="prometheus", uid=DATASOURCE_UID)
# `moodwatch init` fills it in.
PUBLIC_URL = "@@public_url@@"

Panel = stat.Panel | timeseries.Panel | bargauge.Panel | table.Panel


@dataclass(frozen=True)
class Column:
    title: str
    query: str
    unit: str = "short"


def assemble(board: dashboard.Dashboard, uid: str, panels: Sequence[Panel]) -> models.Dashboard:
    others = (
        dashboard.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS).tags(["moodwatch"])
    )
    page = dashboard.DashboardLink("moodwatch").type(models.DashboardLinkType.LINK).url(PUBLIC_URL)
    board.uid(uid).tags(["moodwatch"]).refresh("1m").tooltip(models.DashboardCursorSync.CROSSHAIR)
    board.links([others, page.target_blank(True)])
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number).datasource(DATASOURCE))
    return board.build()


def figure(
    title: str, description: str, query: str, unit: str = "short", red_from: float | None = None
) -> stat.Panel:
    """One number, as of the end of the time range."""
    steps = [models.Threshold(color="text" if red_from is None else "green")]
    if red_from is not None:
        steps.append(models.Threshold(red_from, "red"))
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .span(4)
        .height(4)
        .unit(unit)
        .no_value("-")
        .graph_mode(common_models.BigValueGraphMode.NONE)
        .reduce_options(_last_value())
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(_query(0, query).instant())
    )


def chart(title: str, description: str, queries: Mapping[str, str], unit: str = "short") -> timeseries.Panel:
    """`queries` maps each legend to its query."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(common_models.LegendDisplayMode.LIST)
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(8)
        .unit(unit)
        .axis_soft_min(0)
        .legend(legend.placement(common_models.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(common_models.TooltipDisplayMode.MULTI))
        .targets(
            [
                _query(number, query).legend_format(name).range()
                for number, (name, query) in enumerate(queries.items())
            ]
        )
    )


def stacked(panel: timeseries.Panel, colors: Mapping[str, str]) -> timeseries.Panel:
    for name, color in colors.items():
        panel.override_by_name(name, [setting("color", {"mode": "fixed", "fixedColor": color})])
    return panel.fill_opacity(60).stacking(common.StackingConfig().mode(common_models.StackingMode.NORMAL))


def bars(title: str, description: str, legend: str, query: str) -> bargauge.Panel:
    return (
        bargauge.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(8)
        .min(0)
        .orientation(common_models.VizOrientation.HORIZONTAL)
        .display_mode(common_models.BarGaugeDisplayMode.BASIC)
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("blue"))
        .reduce_options(_last_value())
        .with_target(_query(0, query).legend_format(legend).instant())
    )


def listing(title: str, description: str, columns: Sequence[Column], empty: str) -> table.Panel:
    """A row for each set of labels, which all the columns' queries must share."""
    # Grafana names a value column after its query only when there are several.
    fields = [f"Value #{letter}" for letter in ascii_uppercase] if len(columns) > 1 else ["Value"]
    names = {field: column.title for field, column in zip(fields, columns, strict=False)}
    panel = (
        table.Panel()
        .title(title)
        .description(description)
        .span(12)
        .height(8)
        .no_value(empty)
        .with_transformation(models.DataTransformerConfig("merge", options={}))
        .with_transformation(
            models.DataTransformerConfig(
                "organize", options={"excludeByName": {"Time": True}, "renameByName": names}
            )
        )
    )
    for number, column in enumerate(columns):
        panel.with_target(_query(number, column.query).format(PromQueryFormat.TABLE).instant())
        panel.override_by_name(column.title, [setting("unit", column.unit), setting("noValue", "-")])
    return panel


def setting(name: str, value: object) -> models.DynamicConfigValue:
    return models.DynamicConfigValue(name, value)


def _query(number: int, expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[number]).datasource(DATASOURCE).expr(expression)


def _last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])
