"""What all dashboards share: variables, links and the grid."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

DATASOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
NAMES = ("overview", "ranks", "layouts", "collectives", "windows", "nodes")
CARRIED = "${datasource:queryparam}&${job:queryparam}"

Panel = Builder[model.Panel]


class Line:
    """Panels side by side, each with its share of the grid's 24 columns."""

    def __init__(self, height: int, *panels: Panel, widths: Sequence[int] = ()) -> None:
        self.height = height
        self.panels = list(zip(panels, widths or [24 // len(panels)] * len(panels), strict=True))


def one_of(name: str, title: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(title)
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_ASC)
    )


def any_of(name: str, title: str, series: str, everything: str = ".*") -> dashboard.QueryVariable:
    """A label that is not known is absent, and All must match those series too."""
    current = model.VariableOption(text="All", value="$__all")
    return one_of(name, title, series).multi(True).include_all(True).all_value(everything).current(current)


def link(title: str, board: str, *labels: str) -> dict[str, str]:
    """A link from a table's row, which passes these of its labels as the variables of the same names."""
    values = "".join(f"&var-{label}=${{__data.fields.{label}:percentencode}}" for label in labels)
    return {"title": title, "url": f"/d/rankwatch-{board}?{CARRIED}&${{__url_time_range}}{values}"}


def assemble(
    name: str,
    title: str,
    question: str,
    variables: Sequence[Builder[model.VariableModel]],
    content: Sequence[str | Line],
    span: str = "1h",
    refresh: str = "1m",
) -> model.Dashboard:
    """A string in the content is the heading of what follows."""
    board = (
        dashboard.Dashboard(f"rankwatch / {title}")
        .uid(f"rankwatch-{name}")
        .description(question)
        .tags(["rankwatch"])
        .readonly()
        .timezone("utc")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .time(f"now-{span}", "now")
        .refresh(refresh)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(any_of("job", "Job", "rankwatch_build_info", ".+"))
        .with_variable(any_of("instance", "Instance", 'rankwatch_build_info{job=~"$job"}', ".+"))
    )
    for variable in variables:
        board.with_variable(variable)
    for other in NAMES:
        if other != name:
            address = f"/d/rankwatch-{other}?{CARRIED}"
            board.link(dashboard.DashboardLink(other.title()).type(model.DashboardLinkType.LINK).url(address))

    built = board.build()
    built.panels = []
    y = 0
    for item in content:
        if isinstance(item, str):
            position = model.GridPos(x=0, y=y, w=24, h=1)
            built.panels.append(model.RowPanel(title=item, grid_pos=position, id_val=len(built.panels) + 1))
            y += 1
            continue
        x = 0
        for builder, width in item.panels:
            panel = builder.build()
            panel.id_val, panel.datasource = len(built.panels) + 1, DATASOURCE
            panel.grid_pos = model.GridPos(x=x, y=y, w=width, h=item.height)
            built.panels.append(panel)
            x += width
        y += item.height
    return built
