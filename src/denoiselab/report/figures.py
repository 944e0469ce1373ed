"""Cells drawn as PNG and PDF. Matplotlib is imported only when something has to be drawn."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from denoiselab.report import names, published
from denoiselab.report.declarations import Gallery, Plot
from denoiselab.report.sections import View
from denoiselab.report.trials import ENDED, Row
from denoiselab.workspace.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 18
_STYLE = {
    "text.parse_math": False,  # a user's $ is a dollar
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # the first is far quicker to embed in a PDF
    "font.size": 10.5,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3
}
# Okabe and Ito's palette, which readers with colour blindness can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS, _DASHES = "os^Dv<>", ["-", "--", ":", "-."]
_FAILED = {"collapsed": "x", "diverged": "^"}
_PICTURES = {
    "filters": "Filters",
    "pairs-positive": "Pairs with the most positive lateral weights, one pair a column",
    "pairs-negative": "Pairs with the most negative lateral weights",
    "inhibition": "An input, the first unit's filter and the second's",
}


class Tile(NamedTuple):
    title: str
    png: bytes
    caption: str = ""


def content(view: View, results: Results) -> pd.DataFrame | list[Tile]:
    """All that a figure is drawn from: a plot's points, or a gallery's pictures. Empty if there are none."""
    spec, tiles = view.spec, []
    if isinstance(spec, Plot):
        return _points(view, spec)
    if not isinstance(spec, Gallery):
        return []
    for cell in (cell for cell in view.shown if cell["status"] in ENDED):
        pictures = results.pictures(cell["trials"][0])
        caption = "\n".join(f"{names.measure(m)}: {cell[m]:.2f}" for m in spec.measures if m in cell)
        place = names.with_remarks(names.label(cell, view.keys), names.caveats([cell], partial=False))
        if cell["status"] != "finished":  # its pictures may show why
            place += f": {cell['status']}"
        for name in (name for name in spec.pictures if name in pictures):
            what = f"{_PICTURES.get(name, name)}\n" if caption or len(spec.pictures) > 1 else ""
            tiles.append(Tile(what + names.printable(place), pictures[name], caption))
    return tiles


def sample_trials(views: Iterable[View], results: Results) -> dict[str, str]:
    """For each data set, the first selected trial that pictured its inputs."""
    cells = [cell for view in views if view.spec.shows_winners for cell in view.shown]
    found: dict[str, str] = {}
    finished = [cell for cell in cells if cell["status"] == "finished"]
    for cell in sorted(finished, key=lambda cell: names.order({"data": cell["data"]})):
        title, trial = _data_title(cell["data"].partition("/")[0], cell), cell["trials"][0]
        if title not in found and "inputs" in results.pictures(trial):
            found[title] = trial
    return found


def _data_title(text: str, cell: Row) -> str:
    return names.printable(f"{text} (rebuilt)" if cell.get("rebuilt") else text)


def _points(view: View, spec: Plot) -> pd.DataFrame:
    """A row for each point and measure. Each `kind` of run, named by its caveats, gets lines of its own."""
    points, panel_keys = [], [key for key in view.keys if key not in (spec.x, *spec.lines)]
    for cell in view.cells:
        panel = _data_title(names.label(cell, panel_keys), cell)
        point: Row = {"panel": panel, "line": names.printable(names.label(cell, spec.lines))}
        point |= {"x": cell[spec.x], "status": cell["status"], "shown": cell["shown"], "source": "ours"}
        kind = names.caveats([cell | {"rebuilt": False}], partial=False)
        for measure in spec.measures if cell["status"] in ENDED else ():
            interval = cell.get("interval") if measure == spec.measures[0] and not view.dots else None
            points.append(point | {"kind": kind, "measure": measure, "y": cell.get(measure), "bar": interval})
        if spec.x == "model.width" and published.applies_to(cell):
            rows = published.for_data(spec.published, cell["data_name"], spec.measures[0])
            point |= {
                "source": "published",
                "kind": "",
                "measure": spec.measures[0],
                "status": "",
                "shown": True,
            }
            points += [
                point | {"x": r.width, "y": r.value} for r in rows if r.network == cell["network"] and r.width
            ]
    frame = pd.DataFrame(
        points, columns=["panel", "line", "source", "kind", "measure", "status", "shown", "x", "y", "bar"]
    )
    frame = frame.astype({"y": float, "bar": float}).drop_duplicates().assign(dots=view.dots)
    # Reduced runs leave a panel once each of their points has run at full size.
    frame = frame[frame.groupby(["panel", "source", "kind"])["shown"].transform("any").astype(bool)]
    return frame if frame.loc[frame["source"] == "ours", "y"].notna().any() else frame[:0]


def draw(drawn: pd.DataFrame | list[Tile], title: str, x_label: str = "") -> dict[str, bytes]:
    """By file suffix. The user's matplotlibrc and the date are left out, so the bytes repeat."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        count = _gallery(figure, drawn) if isinstance(drawn, list) else _plot(figure, drawn, x_label)
        if count > _MOST_PANELS:
            title += f" (the first {_MOST_PANELS} of {count} panels)"
        # Matplotlib's own wrapping reads a dollar as maths, whatever text.parse_math says.
        title = textwrap.fill(names.printable(title), int(11 * figure.get_figwidth()))
        figure.suptitle(title, fontsize=12.5)
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=160, metadata={"Software": None})
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _plot(figure: "Figure", points: pd.DataFrame, x_label: str) -> int:
    """Each panel, with the published curves beside it if there are any. Returns the number of panels."""
    panels, sources = list(points["panel"].unique()), sorted(points["source"].unique())
    measures, lines = list(points["measure"].unique()), list(points["line"].unique())
    places = [(panel, source) for panel in panels[:_MOST_PANELS] for source in sources]
    columns = 2 if len(sources) > 1 or len(places) == 4 else min(len(places), 3)
    rows = ceil(len(places) / columns)
    figure.set_size_inches({1: 5.6, 2: 8, 3: 9.6}[columns], 1.1 + 2.7 * rows)
    y_label = "error (%)" if len(measures) > 1 and "_error" in measures[-1] else names.measure(measures[0])
    legend: dict[str, Any] = {}
    for index, (panel, source) in enumerate(places):
        ax = figure.add_subplot(
            rows, columns, index + 1, sharey=figure.axes[-1] if source != "ours" else None
        )
        own = points[(points["panel"] == panel) & (points["source"] == source)]
        title = f"{panel.removesuffix(' (rebuilt)')}: published" if source != "ours" else panel
        ax.set(title=title, xlabel=x_label, ylabel=names.capital(y_label) if index % columns == 0 else "")
        own = own.assign(x=_scale_x(ax, own["x"]))
        for (line, measure, kind), series in own.groupby(["line", "measure", "kind"], sort=False):
            # Lines differ in colour and measures in dashes; with one line, the measures get the colours too.
            colour = (lines.index(line) if len(lines) > 1 else measures.index(measure)) % len(_COLOURS)
            style = {"color": _COLOURS[colour], "marker": _MARKERS[colour]}
            style |= {"linestyle": _DASHES[measures.index(measure) % len(_DASHES)]}
            if series["dots"].any():  # the first measure's are full, and the others' hollow
                style |= {"linestyle": "none", "fillstyle": "full" if measure == measures[0] else "none"}
            label = (
                f"{line}, {names.measure(measure).removesuffix(' error (%)')}" if len(measures) > 1 else line
            )
            legend |= {label: style} | _series(ax, series, style, kind, measure == measures[0])
        _scale_y(ax, points.loc[points["panel"] == panel, "y"], measures[0])
    _legend(figure, legend)
    return len(panels)


def _series(ax: "Axes", points: pd.DataFrame, style: dict, kind: str, is_first: bool) -> dict[str, dict]:
    """Draws one line, faint unless it is at full size. Returns the styles that the legend has to explain."""
    faint: dict[str, Any] = {"alpha": 0.45, "fillstyle": "none", "linewidth": 1} if kind else {}
    ax.plot(points["x"], points["y"], **style | faint)
    explained = {kind: {"color": "#555555", "marker": "o", **faint}} if kind else {}
    if points["bar"].notna().any():
        ends = (points["y"] - points["bar"]).clip(lower=0), points["y"] + points["bar"]
        ax.vlines(points["x"], *ends, color=style["color"], linewidth=0.8, alpha=faint.get("alpha"))
        explained["95 % interval"] = {"color": "#555555", "marker": "|", "markersize": 9, "linestyle": "none"}
    for point in points[points["status"].isin(_FAILED)].itertuples() if is_first else ():
        mark: dict[str, Any] = {
            "marker": _FAILED[point.status],
            "markersize": 8,
            "linestyle": "none",
            "fillstyle": "none",
        }
        explained[point.status] = mark | {"color": "black"}
        if np.isnan(point.y):  # never measured: on the upper edge
            ax.plot(
                point.x, 1, transform=ax.get_xaxis_transform(), clip_on=False, color=style["color"], **mark
            )
        else:
            ax.plot(point.x, point.y, color=style["color"], **mark)
    return explained


def _scale_x(ax: "Axes", values: pd.Series) -> pd.Series:
    """Where each value lies. Rates and widths that grow by factors get a logarithmic axis."""
    ticks = sorted(set(values), key=lambda value: names.order({"x": value}))
    if not all(type(tick) in (int, float) for tick in ticks):
        ax.set_xticks(range(len(ticks)), [names.printable(names.value(tick)) for tick in ticks])
        return values.map(ticks.index)
    if len(ticks) > 2 and ticks[0] > 0 and np.median(ticks) < (ticks[0] + ticks[-1]) / 3:
        ax.set_xscale("log", subs=[])
        ax.locator_params("x", subs=[1, 2, 5] if ticks[-1] < 100 * ticks[0] else [1])
    elif len(ticks) <= 5 and all(gap > np.ptp(ticks) / 8 for gap in np.diff(ticks)):
        ax.set_xticks(ticks)
    ax.xaxis.set_major_formatter(lambda value, _: f"{float(f'{value:.3g}'):g}")
    return values.astype(float)


def _scale_y(ax: "Axes", values: pd.Series, measure: str) -> None:
    """Errors near chance would flatten the rest, so the axis is then logarithmic above 1 %."""
    ax.grid(axis="y")
    if measure.endswith("_error") and values.max() > 5 * max(values.min(), 1):
        ax.set_yscale("symlog", linthresh=1, linscale=0.25)
        ax.set_yticks([0, 1, 2, 5, 10, 20, 50, 100])
        ax.set_ylim(0.8 * values.min(), 1.25 * values.max())
    ax.yaxis.set_major_formatter("{x:g}")


def _legend(figure: "Figure", styles: dict[str, dict]) -> None:
    from matplotlib.lines import Line2D

    labels = sorted(styles, key=lambda label: styles[label]["color"] not in _COLOURS)  # the lines first
    per_row = max(1, int(figure.get_figwidth() / (0.5 + 0.065 * max(map(len, labels)))))
    columns = ceil(len(labels) / ceil(len(labels) / per_row))
    handles = [Line2D([], [], **styles[label]) for label in labels]
    legend = figure.legend(handles, ["."] * len(labels), loc="outside lower center", ncols=columns)
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(label)  # given directly, a label with a leading underscore would be dropped


def _gallery(figure: "Figure", everything: list[Tile]) -> int:
    from PIL import Image

    tiles = everything[:_MOST_PANELS]
    images = [np.asarray(Image.open(io.BytesIO(tile.png)).convert("L")) for tile in tiles]
    shapes = [image.shape[0] / image.shape[1] for image in images]  # height over width
    stacked = len(tiles) == 1 or any("\n" in tile.title for tile in tiles)
    columns = 1 if stacked else 2 if len(tiles) in (2, 4) or min(shapes) < 0.3 else 3
    width = {1: 6.0, 2: 4.2, 3: 3.1}[columns]
    rows = [slice(start, start + columns) for start in range(0, len(tiles), columns)]
    heights = [min(max(shapes[row]) * width, 2.4 if tiles[0].caption else 6) for row in rows]
    text_height = len(rows) * (0.5 + 0.17 * len(tiles[0].caption.splitlines()))
    figure.set_size_inches(width * columns + 0.2, 0.5 + sum(heights) + text_height)
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    for place, (tile, image) in enumerate(zip(tiles, images)):
        ax = figure.add_subplot(grid[place])
        ax.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="none")
        title = tile.title if stacked else textwrap.fill(tile.title, int(13 * width))
        ax.set(title=title, xlabel=tile.caption, xticks=[], yticks=[], frame_on=False, anchor="N")
    return len(everything)
