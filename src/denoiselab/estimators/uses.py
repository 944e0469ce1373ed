"""What a trained trial can be asked for, and which models can do it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from denoiselab.settings.model.greedy import MODULE_CLASSES

Settings = Mapping[str, Any]  # under their dotted names


class Use(NamedTuple):
    is_possible: Callable[[Settings], bool]
    who_can: str = ""
    needs_decoder: bool = False  # `best` is then the trial that fills gaps best, whatever its class error


def _has_codes(settings: Settings) -> bool:
    return settings.get("model.family") in ("stack", "probe")


def _reconstructs(settings: Settings) -> bool:
    return settings.get("model.family") == "dgsn" or bool(settings.get("model.pretrain_epochs"))


def _samples(settings: Settings) -> bool:
    if settings.get("model.family") == "dgsn":  # or its class layer never reached a reconstruction
        return settings["model.walkbacks"] > settings["model.depth"]
    return _reconstructs(settings) and settings.get("model.module") in ("rbm", MODULE_CLASSES["rbm"])


PREDICT = Use(lambda settings: True)
CODES = Use(_has_codes, "Only stacks and probes have codes.")
RECONSTRUCT = Use(
    _reconstructs,
    "Only dgsn-plus, dgsn, and pre-trained stacks (sda, sdaic, saa, dbn) and probes can reconstruct.",
    needs_decoder=True,
)
SAMPLE = Use(
    _samples,
    "Only dgsn-plus and dgsn (with more walkbacks than layers), dbn and a probe of an RBM can sample.",
    needs_decoder=True,
)
USES = (PREDICT, CODES, RECONSTRUCT, SAMPLE)
