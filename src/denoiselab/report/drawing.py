"""Charts as PNG and PDF. The only module that imports matplotlib."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from itertools import cycle
from math import ceil, nan
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator
from PIL import Image

from denoiselab.report import names
from denoiselab.report.charts import Chart, Curves, Dot, Panel, Series, Tiles

_STYLE = {
    "text.parse_math": False,  # a user's $ is a dollar
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.06,
    "pdf.fonttype": 42,  # journals refuse Type 3
}
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS = "os^Dv<>P"
_DASHES = ["-", "--", ":", "-."]
_FALLEN: dict[str, dict[str, Any]] = {
    status: {"marker": marker, "color": "black", "markersize": 8, "linestyle": "none", "fillstyle": "none"}
    for status, marker in (("collapsed", "x"), ("diverged", "^"))
}
_BAR = {"marker": "|", "color": "#555555", "markersize": 9, "linestyle": "none"}
_DPI = 160


def draw(chart: Chart, title: str) -> dict[str, bytes]:
    """By file suffix. The user's matplotlibrc and the date are left out, so the bytes repeat."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = _curves(chart) if isinstance(chart, Curves) else _tiles(chart)
        caveats = f" ({', '.join(chart.caveats)})" if chart.caveats else ""
        # matplotlib's own wrapping reads a dollar as maths, whatever text.parse_math says.
        title = textwrap.fill(names.printable(title) + caveats, int(11 * figure.get_figwidth()))
        figure.suptitle(title, fontsize=10.5, fontweight="bold")
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": None})
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _curves(chart: Curves) -> Figure:
    paired = any(panel.published for panel in chart.panels)
    count = len(chart.panels) * (1 + paired)
    columns = 2 if paired or count == 4 else min(count, 3)
    rows = ceil(count / columns)
    figure = Figure(figsize=({1: 5.6, 2: 8, 3: 9.6}[columns], 0.9 + 2.7 * rows), layout="constrained")
    places = (figure.add_subplot(rows, columns, place) for place in range(1, count + 1))
    styles = _styles(chart)
    logarithmic = any(_reaches_chance(panel, chart.measures[0]) for panel in chart.panels)
    errors = len(chart.measures) > 1 and all(measure.endswith("_error") for measure in chart.measures)
    y_label = "error (%)" if errors else names.measure(chart.measures[0])
    for panel in chart.panels:
        shown = {panel.title + ": ours" * paired: panel.series}
        shown |= {f"{panel.data}: published": panel.published} if paired else {}
        axes = [next(places) for _ in shown]
        if paired:
            axes[1].sharey(axes[0])
        for ax, (title, series) in zip(axes, shown.items()):
            ax.set(title=title, xlabel=chart.x_label)
            _plot(ax, series, styles)
        if axes[0].get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes[0].set_ylabel(y_label[0].upper() + y_label[1:])
        if panel.published or any(dot.y is not None for one in panel.series for dot in one.dots):
            _scale_y(axes[0], chart.measures[0], logarithmic)
        else:
            axes[0].set_yticks([])
            axes[0].text(0.5, 0.5, "no results", color="#777777", ha="center", transform=axes[0].transAxes)
    _legend(figure, chart, styles)
    return figure


Styles = dict[tuple[str, str], dict[str, Any]]


def _styles(chart: Curves) -> Styles:
    """Lines differ in colour and measures in dashes; with one line, the measures get the colours too."""
    lines = list(dict.fromkeys(series.line for panel in chart.panels for series in panel.series))
    modules = list(names.MODULES.values())  # they keep their colours from figure to figure
    styles = {}
    for line in lines:
        l_index = (modules if set(lines) <= set(modules) else lines).index(line)
        for m_index, (measure, dashes) in enumerate(zip(chart.measures, cycle(_DASHES))):
            index = l_index if len(lines) > 1 else m_index
            styles[line, measure] = {
                "color": _COLOURS[index % len(_COLOURS)],
                "linestyle": dashes,
                "marker": _MARKERS[index % len(_MARKERS)],
                "markersize": 2.5 if m_index else 4,
                "linewidth": 1 if m_index else 1.5,
            }
    return styles


def _plot(ax: Axes, series: Sequence[Series], styles: Styles) -> None:
    position = _scale_x(ax, list(dict.fromkeys(dot.x for one in series for dot in one.dots)))
    ax.grid(axis="y")
    for one in series:
        style, xs = styles[one.line, one.measure], [position[dot.x] for dot in one.dots]
        ys = np.array([nan if dot.y is None else dot.y for dot in one.dots])
        ax.plot(xs, ys, **style)
        if any(dot.half_width for dot in one.dots):
            halves = np.array([dot.half_width or 0 for dot in one.dots])
            ax.vlines(xs, np.maximum(ys - halves, 0), ys + halves, color=style["color"], linewidth=0.8)
        for dot in _fallen(one.dots) if one.measure == series[0].measure else ():
            mark = _FALLEN[dot.status] | {"color": style["color"]}
            if dot.y is None:  # never measured: on the upper edge
                edge = ax.get_xaxis_transform()
                ax.plot(position[dot.x], 1, transform=edge, clip_on=False, **mark)
            else:
                ax.plot(position[dot.x], dot.y, **mark)


def _fallen(dots: Iterable[Dot]) -> list[Dot]:
    return [dot for dot in dots if dot.status in _FALLEN]


def _scale_x(ax: Axes, values: list[Any]) -> dict[Any, float]:
    """Where each value lies. Rates and widths that grow by factors get a logarithmic axis."""
    if not all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        ax.set_xticks(range(len(values)), [names.printable(names.value(value)) for value in values])
        ax.set_xlim(-0.4, len(values) - 0.6)
        return {value: place for place, value in enumerate(values)}
    ticks = sorted(values)
    if len(ticks) > 2 and ticks[0] > 0 and _unevenness(np.log(ticks)) + 0.02 < _unevenness(np.array(ticks)):
        ax.set_xscale("log")
    ax.update_datalim([(tick, 0) for tick in ticks], updatey=False)  # also those yet to run
    ax.xaxis.set_major_locator(
        FixedLocator(_legible(ticks, np.log(ticks) if ax.get_xscale() == "log" else np.array(ticks)))
    )
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return {value: value for value in values}


def _legible(ticks: list[float], places: np.ndarray) -> list[float]:
    """Leaves out a tick whose label would run into the one before."""
    kept = [0]
    for index in range(1, len(ticks)):
        characters = len(f"{ticks[kept[-1]]:g}{ticks[index]:g}")
        if places[index] - places[kept[-1]] >= (0.02 + 0.016 * characters) * np.ptp(places):
            kept.append(index)
    return [ticks[index] for index in kept]


def _unevenness(ticks: np.ndarray) -> float:
    return float(np.std(np.diff(ticks)) / np.ptp(ticks))


def _reaches_chance(panel: Panel, measure: str) -> bool:
    """Such points would flatten the rest, so the figure is then logarithmic above 1 %."""
    errors = [
        dot.y for one in panel.series if one.measure == measure for dot in one.dots if dot.y is not None
    ]
    return measure.endswith("_error") and bool(errors) and max(errors) > 5 * max(min(errors), 1)


def _scale_y(ax: Axes, measure: str, logarithmic: bool) -> None:
    if logarithmic:
        ax.set_yscale("symlog", linthresh=1, linscale=0.25)
        ax.yaxis.set_major_locator(FixedLocator([0, 1, 2, 5, 10, 20, 50, 100]))
        ax.yaxis.set_minor_locator(NullLocator())
    else:
        ax.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.autoscale_view()
    if measure.endswith("_error") and ax.get_ylim()[0] < 0:
        ax.set_ylim(bottom=0)


def _legend(figure: Figure, chart: Curves, styles: Styles) -> None:
    lines = list(dict.fromkeys(line for line, _ in styles))
    words = {measure: names.measure(measure).removesuffix(" error (%)") for measure in chart.measures}
    if len(lines) == 1:
        entries = [
            (f"{lines[0]}, {words[m]}" if len(words) > 1 else lines[0], styles[lines[0], m]) for m in words
        ]
    else:
        entries = [(line, styles[line, chart.measures[0]]) for line in lines]
        grey = {"color": "#555555", "marker": ""}
        entries += [(word, styles[lines[0], m] | grey) for m, word in words.items() if len(words) > 1]
    dots = [dot for panel in chart.panels for one in panel.series for dot in one.dots]
    entries += [("95 % interval", _BAR)] * any(dot.half_width for dot in dots)
    entries += [(status, style) for status, style in _FALLEN.items() if any(d.status == status for d in dots)]
    per_row = max(1, int(figure.get_figwidth() / (0.5 + 0.06 * max(len(label) for label, _ in entries))))
    columns = ceil(len(entries) / ceil(len(entries) / per_row))
    handles = [Line2D([], [], **style) for _, style in entries]
    legend = figure.legend(handles, ["."] * len(entries), loc="outside lower center", ncols=columns)
    for text, (label, _) in zip(legend.get_texts(), entries):
        text.set_text(label)  # given directly, a label with a leading underscore would be dropped


def _tiles(chart: Tiles) -> Figure:
    images = [np.asarray(Image.open(io.BytesIO(tile.png)).convert("L")) for tile in chart.tiles]
    shapes = [image.shape[0] / image.shape[1] for image in images]  # height over width
    stacked = len(images) == 1 or max(len(tile.title) for tile in chart.tiles) > 48
    columns = 1 if stacked else 2 if len(images) in (2, 4) or min(shapes) < 0.3 else 3
    width = {1: 6.0, 2: 4.2, 3: 3.1}[columns]
    rows = [slice(start, start + columns) for start in range(0, len(images), columns)]
    heights = [min(max(shapes[row]) * width, 2.4 if chart.tiles[0].caption else 6) for row in rows]
    captions = sum(max(len(tile.caption.splitlines()) for tile in chart.tiles[row]) for row in rows)
    size = (width * columns + 0.2, 0.5 + sum(heights) + 0.35 * len(rows) + 0.17 * captions)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for place, (tile, image) in enumerate(zip(chart.tiles, images)):
        ax = figure.add_subplot(grid[place])
        ax.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="none")
        ax.set(title=tile.title, xlabel=tile.caption, xticks=[], yticks=[], frame_on=False, anchor="N")
    return figure
