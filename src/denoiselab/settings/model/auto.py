"""Settings that follow the data's size and the model's width.

The papers' settings are for tens of thousands of images and wide networks. On a few hundred rows they give
too few updates, and on a few features or units too faint a signal. So a setting may be:

    auto          what its rule gives; `auto*3` is three times that
    0.1 or auto   the paper's value at the paper's size, and elsewhere what its rule gives
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from denoiselab.errors import UserError

MOST_EPOCHS = 300  # on a handful of rows an epoch is one update, and costs Lightning far more than that

_AUTO = re.compile(r"(?:(?P<paper>\S+) or )?auto(?:\*(?P<factor>\d*\.?\d+))?")


class DataSize(NamedTuple):
    rows: int  # for training, with labels
    features: int
    classes: int
    named: bool = False  # one of the built-in sets of images
    of_a_paper: bool = False  # and one of the papers', with all of its training rows
    unlabelled: int = 0  # further rows


@dataclass(frozen=True)
class Sizing:
    """The data's size, and the model's settings as far as they are known. A rule reads only earlier ones."""

    rows: int
    features: int
    classes: int
    named: bool
    of_a_paper: bool
    unlabelled: int
    settings: Mapping[str, Any]
    stated: set[str]  # the settings that are not left to their defaults

    def __getitem__(self, key: str) -> float:
        value = self.settings[key]
        valid = isinstance(value, int | float) and 0 < value < math.inf
        return value if valid else 1  # the check of the settings will name it

    @property
    def with_unlabelled(self) -> "Sizing":
        """For the phases that learn from all rows."""
        return replace(self, rows=self.rows + self.unlabelled, unlabelled=0)

    def width(self) -> int:
        """More units than the features can feed only weaken each one's signal."""
        wanted = max(min(3 * self.with_unlabelled.rows**0.5, 4 * self.features), 4 * self.classes)
        return 2 ** min(9, max(6, round(math.log2(wanted))))

    def batch_size(self) -> int:
        return 32 if self.with_unlabelled.rows < 20_000 else 100

    def epochs(self, share: float = 1) -> int:
        updates = share * max(1000, 60 * self.rows**0.5) * max(1, self.classes / 10) ** 0.5
        return min(math.ceil(updates / math.ceil(self.rows / self["batch_size"])), round(share * MOST_EPOCHS))


Rule = Callable[[Sizing], Any]


def resolve_auto(
    model: Mapping[str, Any],
    size: DataSize | None,
    rules: Mapping[str, Rule],
    has_a_papers_width: Callable[[Mapping[str, Any]], bool],
) -> dict[str, Any]:
    settings = dict(model)
    preset = settings.pop("preset", "auto")
    if preset not in ("auto", "paper"):
        raise UserError(f"model.preset={preset} is unknown: use auto or paper.")
    stated = {key for key, value in settings.items() if " or auto" not in str(value)}
    for key, rule in rules.items():
        found = _AUTO.fullmatch(str(settings.get(key)))
        if not found:
            continue
        as_published = not size or preset == "paper" or (size.of_a_paper and has_a_papers_width(settings))
        if as_published and found["paper"] not in (None, "auto"):
            paper = found["paper"]
            settings[key] = json.loads(paper) if paper[0].isdigit() or paper in ("true", "false") else paper
        elif size:
            settings[key] = _times(rule(Sizing(*size, settings, stated)), float(found["factor"] or 1), key)
    return settings


def _times(value: Any, factor: float, key: str) -> Any:
    if isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return math.ceil(value * factor)
    # Few digits: they are read in tables, and must not depend on the machine.
    return float(f"{value * factor:.{4 if key == 'lr_decay' else 2}g}")
