"""A plot as a PNG picture. No global state of matplotlib is touched, so a notebook's own style stays as it is."""

import io
import textwrap
import threading
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from copilot.charts.plot import Kind, Panel, Plot

# Told apart with every common kind of colour blindness, and by their darkness on a grey print.
COLOURS = ("#17406d", "#e69f00", "#56a8d9", "#00876c", "#c2518c", "#6b7280")
INK, QUIET, GRID, MUTED = "#1c2330", "#5b6472", "#e4e7ec", "#a9bbd0"
WIDTH, DPI = 8.0, 170  # inches; sharp on a printed page
LINE = 0.19  # inches that a line of small text takes
LABELLED = 15  # more bars than this leave no room for their values
_LOCK = threading.Lock()  # matplotlib's fonts are shared, and not safe across threads


def png(plot: Plot, source: str, *, captioned: bool) -> bytes:
    """With `captioned`, the caption stands in the picture, for one that is seen without its text."""
    with _LOCK:
        title = textwrap.wrap(plot.title, 72)
        caption = textwrap.wrap(plot.caption, 112) if captioned else []
        footer = textwrap.wrap(f"Source: {source}", 135)
        top, bottom = 0.14 + 0.25 * len(title) + LINE * len(caption), 0.08 + 0.15 * len(footer)
        stacked = plot.panels[0].kind in ("days", "area")
        height = top + bottom + _body_height(plot, stacked)
        figure = Figure(figsize=(WIDTH, height), dpi=DPI, facecolor="white")
        figure.set_layout_engine("constrained", rect=(0.005, bottom / height, 0.985, 1 - (top + bottom) / height))
        for lines, inches, size, colour, weight in (
            (title, height - 0.1, 12.5, INK, "bold"),
            (caption, height - 0.13 - 0.25 * len(title), 9, QUIET, "normal"),
            (footer, bottom - 0.04, 7.5, QUIET, "normal"),
        ):
            style: dict[str, Any] = {"size": size, "color": colour, "weight": weight, "parse_math": False}
            figure.text(0.012, inches / height, "\n".join(lines), va="top", **style)
        for axes, panel in zip(_grid(figure, plot, stacked), plot.panels, strict=True):
            _frame(axes, panel)
            _DRAW[panel.kind](axes, panel)
            _legend(axes, panel)
            if panel.kind == "ranks":
                axes.set_ylim(_most_bars(plot) - 0.5, -0.5)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=DPI, metadata={"Title": plot.title, "Source": source})
        return picture.getvalue()


def _body_height(plot: Plot, stacked: bool) -> float:
    if stacked:
        return 2.9 + 0.8 * (len(plot.panels) - 1)
    if plot.panels[0].kind == "ranks":
        return 0.5 + 0.36 * _most_bars(plot)
    return 2.9


def _most_bars(plot: Plot) -> int:
    return max(len(panel.traces[0].values) for panel in plot.panels)


def _grid(figure: Figure, plot: Plot, stacked: bool) -> list[Axes]:
    count = len(plot.panels)
    if stacked:
        ratios = [1 if panel.kind == "area" else 3 for panel in plot.panels]
        return list(figure.subplots(count, 1, sharex=True, squeeze=False, height_ratios=ratios).flat)
    return list(figure.subplots(1, count, squeeze=False, gridspec_kw={"wspace": 0.06}).flat)


def _frame(axes: Axes, panel: Panel) -> None:
    axes.set_title(panel.heading, loc="left", size=9, color=INK, parse_math=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.tick_params(length=0, labelsize=8.5, labelcolor=QUIET, pad=4)
    axes.set_axisbelow(True)
    if panel.kind != "ranks":
        axes.grid(axis="y", color=GRID, linewidth=0.8)
        axes.yaxis.set_major_locator(MaxNLocator(3 if panel.kind == "area" else 6, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 9) + 0:,.10g}".replace("-", "−")))


def _legend(axes: Axes, panel: Panel) -> None:
    if len(panel.traces) < 2 or panel.kind == "ranks":
        return
    dated = panel.kind == "days" and len(panel.traces) < 4
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderpad": 0.1}
    if not dated:
        tall = max(tick.get_text().count("\n") + 2 * bool(tick.get_rotation()) for tick in axes.get_xticklabels())
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.09 - 0.07 * tall)}
    # Named here, since matplotlib would leave out a label that starts with an underscore.
    handles = axes.containers if panel.kind == "columns" else axes.lines[: len(panel.traces)]
    names = [trace.name for trace in panel.traces]
    style: dict[str, Any] = {"frameon": False, "fontsize": 8.5, "labelcolor": INK, "handlelength": 1.2}
    columns = 3 if panel.kind == "days" or axes.get_position().width > 0.5 else 2
    legend = axes.legend(handles, names, ncols=columns, columnspacing=1.2, borderaxespad=0.2, **style, **place)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _scaled(panel: Panel) -> list[tuple[list[Any], list[float], str]]:
    size = panel.scale[0]
    return [
        (list(trace.values), [value / size for value in trace.values.values()], COLOURS[number % len(COLOURS)])
        for number, trace in enumerate(panel.traces)
    ]


def _number(value: float, panel: Panel) -> str:
    decimals = 2 if panel.unit in ("price", "ratio") or abs(value) < 10 else 0 if abs(value) >= 1000 else 1
    return f"{value:,.{decimals}f}".replace("-", "−")


def _date_axis(axes: Axes) -> None:
    locator = AutoDateLocator(minticks=4, maxticks=9)
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b %Y", "%d %b %Y", "%d %b", "%d %b", "%d %b"]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, formats=formats, zero_formats=formats))
    axes.xaxis.offsetText.set_visible(False)
    axes.margins(x=0.005)


def _days(axes: Axes, panel: Panel) -> None:
    for number, (days, values, colour) in enumerate(_scaled(panel)):
        axes.plot(days, values, color=colour, linewidth=1.2 if number else 1.6, zorder=2 if number else 3)
    days, values, colour = _scaled(panel)[0]
    axes.plot(days[-1:], values[-1:], "o", color=colour, markersize=4, clip_on=False, zorder=4)
    label: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "va": "center", "weight": "bold"}
    axes.annotate(_number(values[-1], panel), (days[-1], values[-1]), color=colour, size=8.5, **label)
    _date_axis(axes)


def _area(axes: Axes, panel: Panel) -> None:
    days, values, _ = _scaled(panel)[0]
    axes.fill_between(days, values, step="mid", color=MUTED, linewidth=0)
    axes.set_ylim(0 if min(values) >= 0 else None, 0 if max(values) <= 0 > min(values) else None)
    _date_axis(axes)


def _period_axis(axes: Axes, panel: Panel) -> list[Any]:
    # "Q4 FY2024" comes before "Q1 FY2025".
    names = sorted({str(name) for trace in panel.traces for name in trace.values}, key=lambda name: name.split()[::-1])
    axes.set_xticks(range(len(names)), [name.replace(" ", "\n") for name in names], parse_math=False)
    if len(names) * max(len(word) for name in names for word in name.split()) > 100 * axes.get_position().width:
        axes.tick_params(axis="x", labelrotation=45)
    axes.margins(y=0.14)
    if any(value < 0 for trace in panel.traces for value in trace.values.values()):
        axes.axhline(0, color=QUIET, linewidth=0.8)
    return names


def _columns(axes: Axes, panel: Panel) -> None:
    names, count = _period_axis(axes, panel), len(panel.traces)
    width = (0.84 if count > 1 else 0.6) / count
    for number, (periods, values, colour) in enumerate(_scaled(panel)):
        places = [names.index(period) + (number - (count - 1) / 2) * width for period in periods]
        bars = axes.bar(places, values, width * 0.94, color=colour)
        if count * len(names) <= LABELLED:
            axes.bar_label(bars, [_number(value, panel) for value in values], padding=2, size=7.5, color=INK)


def _points(axes: Axes, panel: Panel) -> None:
    traces = _scaled(panel)
    names = sorted({str(name) for periods, _, _ in traces for name in periods}, key=lambda name: name.split()[::-1])
    for periods, values, colour in traces:
        axes.plot([names.index(period) for period in periods], values, "o-", color=colour, markersize=4, linewidth=1.6)
    _period_axis(axes, panel)
    axes.set_xlim(-0.3, len(names) - 0.4)
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0), high)
    taken: list[float] = []
    for periods, values, _ in traces:
        # Where lines end together, one label must do.
        if all(abs(values[-1] - other) > (high - min(low, 0)) / 22 for other in taken):
            taken.append(values[-1])
            label: dict[str, Any] = {"xytext": (6, 0), "textcoords": "offset points", "va": "center"}
            axes.annotate(_number(values[-1], panel), (names.index(periods[-1]), values[-1]), size=8, **label)


def _ranks(axes: Axes, panel: Panel) -> None:
    names, values, colour = _scaled(panel)[0]
    colours = [colour if panel.highlight in ("", name) else MUTED for name in names]
    bars = axes.barh(range(len(names)), values, 0.62, color=colours)
    axes.bar_label(bars, [_number(value, panel) for value in values], padding=3, size=8.5, color=INK)
    labels = [name if len(name) <= 28 else f"{name[:27]}…" for name in names]
    axes.set_yticks(range(len(names)), labels, color=INK, parse_math=False)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    low, high = min(0, *values), max(0, *values)
    room = (high - low or 1) * 0.1 / axes.get_position().width ** 0.8  # for the values beside the bars
    axes.set_xlim(low - room * (low < 0), high + room * (high > 0 or low == 0))


_DRAW: dict[Kind, Callable[[Axes, Panel], None]] = {
    "days": _days,
    "area": _area,
    "columns": _columns,
    "points": _points,
    "ranks": _ranks,
}
