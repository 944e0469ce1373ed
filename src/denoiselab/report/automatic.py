"""Tables and figures for a sweep that declares none."""

from denoiselab.report import names
from denoiselab.report.declarations import Declared, Gallery, Plot, Table
from denoiselab.report.launches import Edition, varied

_PUBLISHED = [
    "larochelle2009, table 1",
    "larochelle2009, depth",
    "larochelle2009, figure 6",
    "zoehrer2014, table 1",
    "zoehrer2014, table 2",
]


class Listing(Table):
    """Every setting on a line of its own. It selects nothing."""


class Trend(Plot):
    """The best error at each value of one setting: a view of the grid, and no result to keep weights for."""


def declare(edition: Edition) -> dict[str, Declared]:
    """Also gives each setting the fact `setting`: what tells it from the others of its network."""
    settings = [setting for launch in edition.launches for setting in launch]
    telling = varied(settings, ["data", "network"])
    for setting in settings:
        facts = setting.facts
        facts["setting"] = names.overrides(facts, telling[facts["data"], facts["network"]])

    views: dict[str, Declared] = {
        "best": Table(title="Test error by data set and model", published=_PUBLISHED)
    }
    if len(settings) > 1:
        views["settings"] = Listing.model_construct(
            title="Every setting", rows=["data", "network", "setting"], columns=[]
        )
        views["filters"] = Gallery(
            title="First-layer filters of the selected trials",
            pictures=["filters"],
            panels=["data", "network"],
        )
    axes = dict.fromkeys(key for keys in varied(settings, ["data", "model"]).values() for key in keys)
    for key in axes:
        name = "by-" + "".join(c if c.isascii() and c.isalnum() else "-" for c in key.removeprefix("model."))
        views[name] = Trend(
            title=f"Error against {key}",
            x=key,
            lines=["model" if key in names.IN_NETWORK else "network"],
            measures=["test_error", "valid_error"],
        )
    return views
