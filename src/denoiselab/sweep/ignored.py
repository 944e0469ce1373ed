"""Hydra takes any key. Those that would have no effect are refused here."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from omegaconf import DictConfig, OmegaConf

from denoiselab.errors import UserError
from denoiselab.settings.compose import Composer
from denoiselab.sweep.grids import OF_A_TRIAL

OWN_SEARCH = (
    "denoiselab asks Optuna itself. Leave out the sweeper and its keys, except for params, and write:\n"
    "denoiselab train -m 'model.lr=tag(log,interval(0.001,0.1))' search.trials=32 search.sampler=tpe"
)

_OBEYED = ("launcher", "sweeper.params", "mode", "searchpath", "job.env_set", "job.env_copy")
_DESCRIPTIVE = ("help", "hydra_help", "runtime", "overrides", "job.override_dirname", "job.config_name")


def refuse_ignored(launch: DictConfig, of_grids: Sequence[DictConfig], axes: str) -> None:
    """`of_grids` has a configuration for each choice of config files, and `axes` all their values as text."""
    of_launch = _leaves(launch)
    _refuse_hydras_keys(of_launch)
    ours = {key.partition(".")[0] for key in _defaults("config")} | {"tags"}  # which starts empty
    each = [of_launch, *map(_leaves, of_grids)]
    referred_to = re.findall(r"\$\{(?:oc\.select:)?\.*([\w.]+)", f"{each} {axes}")
    for leaves in each:
        for key, value in leaves.items():
            top = key.partition(".")[0]
            # A file in experiment/ without `# @package _global_` puts its keys under that name.
            packaged = key.startswith("experiment.")
            if (packaged or top not in ours) and not _under(key, referred_to):
                raise UserError(f"{key} is no setting, and no interpolation refers to it.{_hint(key)}")
            if top in ours and top not in OF_A_TRIAL and not packaged and of_launch.get(key) != value:
                raise UserError(f"A grid's config files set {key}, but a launch has only one value for it.")


def _refuse_hydras_keys(leaves: dict[str, Any]) -> None:
    if leaves["hydra.sweeper._target_"] != _defaults("config")["hydra.sweeper._target_"]:
        raise UserError(f"hydra/sweeper: {OWN_SEARCH}")
    for key, value in leaves.items():
        if not key.startswith("hydra.") or _under(key.removeprefix("hydra."), _OBEYED):
            continue
        # A primary config of the user's may have Hydra's defaults in place of ours.
        if not any((key, value) in _defaults(name).items() for name in ("config", None)):
            if key.startswith("hydra.sweeper."):
                raise UserError(f"{key}: {OWN_SEARCH}")
            raise UserError(
                f"{key} would have no effect: outputs and logs go to the workspace, $DENOISELAB_HOME.\n"
                f"Under hydra, only these count: {', '.join(_OBEYED)}."
            )


def _hint(key: str) -> str:
    meant = f"model.{key.rpartition('.')[2]}"
    return f" Did you mean {meant}?" if meant in _defaults("config") else ""


def _under(key: str, parents: Sequence[str]) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


@cache
def _defaults(config_name: str | None) -> dict[str, Any]:
    return _leaves(Composer(config_name=config_name).compose([]))


def _leaves(config: DictConfig) -> dict[str, Any]:
    """By their dotted keys, with interpolations as they are written."""
    descriptive = [f"hydra.{key}" for key in _DESCRIPTIVE]
    return {
        key: value for key, value in _flat(OmegaConf.to_container(config)) if not _under(key, descriptive)
    }


def _flat(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(node, dict):
        yield key, node
        return
    for name, value in node.items():
        yield from _flat(value, f"{key}.{name}" if key else str(name))
