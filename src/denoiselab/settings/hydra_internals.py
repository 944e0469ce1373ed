"""Every use of Hydra's private parts. Its public `compose` needs global state, and it has no other way to
expand a sweep or to start a launcher by itself."""

from itertools import islice
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Override, RangeSweep
from hydra.types import HydraContext
from omegaconf import DictConfig

MOST_TRIALS = 100_000  # of one launch. An endless range is cut just past this


def config_loader(main: Path, extra: Path | None) -> ConfigLoader:
    search_path = create_config_search_path(str(main))
    if extra is not None:
        search_path.prepend("command-line", f"file://{extra.absolute()}", SearchPathQuery("schema"))
    return ConfigLoaderImpl(search_path)


def overrides_parser(loader: ConfigLoader) -> OverridesParser:
    """Hydra's `sort` turns a range around by its bounds, and so makes 3, 6, 9 of 7, 4, 1."""
    parser = OverridesParser.create(loader)
    hydras_sort = parser.functions.functions["sort"]

    def sort(*args: Any, **keywords: Any) -> Any:
        return hydras_sort(*map(_listed, args), **{key: _listed(value) for key, value in keywords.items()})

    parser.functions.functions["sort"] = sort
    return parser


def _listed(sweep: Any) -> Any:
    if isinstance(sweep, RangeSweep):
        return ChoiceSweep(tags=sweep.tags, list=list(islice(sweep.range(), MOST_TRIALS + 1)))
    return sweep


def sweep_values(override: Override) -> list[Any]:
    return [Override._convert_value(value) for value in islice(override.sweep_iterator(), MOST_TRIALS + 1)]


def launcher_context(loader: Any, config: DictConfig) -> HydraContext:
    return HydraContext(loader, Callbacks(config))
