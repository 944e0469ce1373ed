"""The names in MLflow that a user may choose, with `experiment=NAME` and `+tags.KEY=VALUE`, and ours."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from denoiselab.errors import UserError
from denoiselab.settings.checks import unresolved
from denoiselab.settings.trial import Trial
from denoiselab.workspace.contents import CONFUSION, CORRECT

LONGEST_NAME, LONGEST_VALUE = 250, 5000  # MLflow's limits
PROVENANCE = ("ended", "version", "commit", "code", "data_checksum", "data_source", "device", "arithmetic")
MANIFEST_TAG = "manifest."  # followed by the request of a manifest that is among the run's artifacts
REPORTED_FILES = {CORRECT, CONFUSION}  # of a trial's folder, among its run's artifacts
_OUR_TAGS = {
    *("trial", "workspace", "model", "data", "sweeps", "setting", "status", "message", "test_rows"),
    *("folder", "predict", "pictures", "files", "pyfunc", "mlflow.runName", *PROVENANCE),
}


def key(name: str) -> str:
    """A name that MLflow accepts for a metric, a parameter or a tag."""
    parts = [re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name[:LONGEST_NAME].split("/")]
    return "/".join(parts)


def is_free(tag: str) -> bool:
    return tag == key(tag) and tag not in _OUR_TAGS and not tag.startswith(MANIFEST_TAG)


def listed(tags: Mapping[str, str], tag: str) -> set[str]:
    return set(filter(None, tags.get(tag, "").split(",")))


def manifest_file(tag: str) -> str:
    return f"manifests/{tag.removeprefix(MANIFEST_TAG)}.json"


def experiment_and_tags(config: DictConfig, trials: Sequence[Trial]) -> tuple[str | None, dict[str, str]]:
    """Those of a launch. What MLflow would refuse after the training is refused now."""
    config = copy.deepcopy(config)
    OmegaConf.set_struct(config, False)
    written = OmegaConf.masked_copy(config, ["experiment", "tags"])
    each = []
    for trial in trials if "${" in str(written) else trials[:1]:  # as in experiment=${data.name}
        config.update(trial.to_json())
        each.append(_resolved(config))
    experiment, tags = each[0]
    if any(other != each[0] for other in each):
        raise UserError(
            "A launch has one experiment and one value for each tag, so they cannot refer to a setting that"
            " varies. Every setting is a parameter of the runs."
        )
    for name, value in tags.items():
        if not is_free(name):
            raise UserError(
                f"tags.{name}: denoiselab sets that tag, or MLflow refuses its name. Choose another."
            )
        if len(value) > LONGEST_VALUE:
            raise UserError(f"tags.{name} is longer than {LONGEST_VALUE:,} characters. Shorten it.")
    if experiment is None or isinstance(experiment, DictConfig):  # the content of a file in experiment/
        return os.environ.get("MLFLOW_EXPERIMENT_NAME") or None, tags  # another command may do the recording
    if not 0 < len(str(experiment).strip()) < LONGEST_NAME:
        raise UserError(f"experiment= needs a name of fewer than {LONGEST_NAME} characters.")
    return str(experiment).strip(), tags


def _resolved(config: DictConfig) -> tuple[Any, dict[str, str]]:
    try:
        experiment, tags = config.get("experiment"), config.get("tags")
        return experiment, _dotted(OmegaConf.to_object(tags) if OmegaConf.is_config(tags) else tags or {})
    except OmegaConfBaseException as error:
        raise unresolved(error) from None


def _dotted(tags: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(tags, dict):
        raise UserError("Each of the tags needs a name and a value, as in +tags.owner=me.")
    flat: dict[str, str] = {}
    for name, value in tags.items():
        if isinstance(value, dict):
            flat |= _dotted(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = str(value)
    return flat
