"""Hydra's composition, without its global state, so that it also works inside a user's own Hydra program."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hydra import version
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from denoiselab.errors import UserError
from denoiselab.settings.checks import explained, unknown
from denoiselab.settings.hydra_internals import config_loader, overrides_parser
from denoiselab.settings.model import DataSize, ModelSettings, parse_model, with_defaults
from denoiselab.settings.shipped import CONF


def _times(a: Any, b: Any) -> Any:
    """Of a setting that is still `auto`, the product is too. The planner then resolves it again."""
    return "auto" if "auto" in f"{a} {b}" else a * b


OmegaConf.register_new_resolver("denoiselab.times", _times, replace=True)


class Composer:
    def __init__(self, config_dir: Path | None = None, config_name: str | None = "config") -> None:
        """`config_dir` adds a user's own groups. Their classes may lie there or in the current folder."""
        if version.getbase() is None:
            version.setbase("1.3")
        if config_dir is not None and not config_dir.is_dir():
            raise UserError(f"--config-dir: there is no folder {config_dir}.")
        self.config_dir, self.config_name = config_dir, config_name
        self.loader = config_loader(CONF, config_dir)
        self.options = cache(self.loader.get_group_options)

    def expose_users_code(self) -> None:
        """Last on the path, so that a stray random.py shadows nothing. Jobs carry the path to workers."""
        folders = [str(folder.absolute()) for folder in (self.config_dir, Path()) if folder]
        sys.path += [folder for folder in folders if folder not in sys.path]

    def parse(self, override: str) -> Override:
        try:
            return overrides_parser(self.loader).parse_overrides([override])[0]
        except HydraException:
            raise UserError(
                f"Cannot read the override {override!r}.\n"
                "Write KEY=VALUE, and quote a value with unusual characters twice: \"KEY='VALUE'\"."
            ) from None

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        # Beside a folder experiment/, Hydra would take the name of MLflow's experiment for a file's.
        names = [o for o in overrides if o.startswith("experiment=") and not self.is_group("experiment")]
        try:
            others = [override for override in overrides if override not in names]
            config = self.loader.load_configuration(self.config_name, others, RunMode.RUN)
            for name in names:
                OmegaConf.update(config, "experiment", self.parse(name).value(), merge=False, force_add=True)
            return config
        except (HydraException, OmegaConfBaseException) as error:
            raise UserError("\n".join(str(error).strip().splitlines()[:2])) from None

    def is_group(self, key: str) -> bool:
        """Without a +, `experiment` is MLflow's, unless the primary config's defaults list that group."""
        name = key.lstrip("+")
        if key == "experiment" and self.options(name):
            return name in self.compose([]).hydra.runtime.choices
        return name.isidentifier() and name != "hydra" and bool(self.options(name))

    def check_option(self, key: str, option: Any) -> None:
        group = key.lstrip("+")
        folder, _, name = f"{group}/{option}".rpartition("/")
        if name not in self.options(folder):
            raise UserError(unknown(f"{group}={option}", [f"{group}={name}" for name in self.options(group)]))


@cache
def _model_defaults(name: str) -> DictConfig:
    composer = Composer()
    composer.check_option("model", name)
    return composer.compose([f"model={name}"]).model


def model_settings(name: str, size: DataSize | None = None, /, **overrides: Any) -> ModelSettings:
    """The settings of conf/model/NAME.yaml, with some replaced: `model_settings("dgsn", width=256)`.

    The defaults are those for data of this size. Without one, they are the papers'.
    """
    defaults = OmegaConf.to_container(_model_defaults(name))
    assert isinstance(defaults, dict)
    model: Any = OmegaConf.to_object(OmegaConf.create(defaults | overrides))
    with explained("model"):
        return parse_model(with_defaults(model, size))
