"""The numbers in conf/published.csv. They are shown beside ours and never enter a verdict."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from denoiselab.report import names
from denoiselab.settings.data import OWN_SOURCES
from denoiselab.settings.shipped import CONF

_SOURCES = {
    "larochelle2009": "Larochelle, Erhan and Vincent 2009",
    "zoehrer2014": "Zöhrer and Pernkopf 2014",
    "vincent2010": "Vincent et al. 2010",
    "sohn2013": "Sohn et al. 2013",
    "pezeshki2016": "Pezeshki et al. 2016",
    "kamyshanska2013": "Kamyshanska and Memisevic 2013",
    "salakhutdinov2010": "Salakhutdinov and Larochelle 2010",
}
OF_THE_PAPERS = [
    *("larochelle2009, table 1", "larochelle2009, depth", "larochelle2009, figure 6"),
    *("zoehrer2014, table 1", "zoehrer2014, table 2"),
]


@dataclass(frozen=True)
class Published:
    item: str  # such as "larochelle2009, table 1"
    data: str
    network: str
    width: int | None
    measure: str
    value: float
    spread: float | None
    note: str

    @property
    def citation(self) -> str:
        source, _, part = self.item.partition(", ")
        return f"{_SOURCES.get(source, source)} ({part})".removesuffix(" (other)")

    def __str__(self) -> str:
        return names.number(self.value, self.measure) + (f" ±{self.spread}" if self.spread else "")


@cache
def by_item() -> dict[str, list[Published]]:
    items: dict[str, list[Published]] = {}
    with (CONF / "published.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            item = f"{row['source']}, {row['item']}"
            width = int(row["width"]) if row["width"] else None
            numbers = float(row["value"]), float(row["spread"]) if row["spread"] else None
            found = Published(item, row["data"], row["model"], width, row["measure"], *numbers, row["note"])
            items.setdefault(item, []).append(found)
    return items


def for_data(items: Sequence[str], data: str, measure: str) -> list[Published]:
    """What these items give for a data set. A fold stands for its set where no folds were published."""
    found = []
    for item in items:
        rows = [row for row in by_item().get(item, []) if row.measure == measure]
        exact = [row for row in rows if row.data == data]
        found += exact or [row for row in rows if row.data == data.partition("/")[0]]
    return found


def applies_to(cell: Mapping[str, Any]) -> bool:
    """A user's mnist.csv is not the papers' MNIST."""
    return cell.get("data.source") not in OWN_SOURCES


def look_up(items: Sequence[str], cell: Mapping[str, Any], measure: str) -> Published | None:
    if not applies_to(cell):
        return None
    for row in for_data(items, cell["data_name"], measure):
        if row.network == cell["network"] and row.width in (None, cell.get("model.width")):
            return row
    return None
