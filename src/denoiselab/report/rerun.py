"""The command that trains one trial again."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from typing import Any

from denoiselab.report.trials import Row, setting_keys
from denoiselab.settings.data import OWN_SOURCES
from denoiselab.settings.model import deleted_settings, filled
from denoiselab.settings.shipped import CONF
from denoiselab.workspace.privacy import shareable

_CONFIG_OPTIONS = ("--config-dir", "-cd", "--config-name", "-cn")
_DATA_CHOICE = re.compile(r"data(\.\w*path|\.minus_one)?=[^,]+")
_BARE_WORD = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_][\w.-]*", re.ASCII | re.IGNORECASE)


def command(trial: Row) -> str:
    """It states every setting that still exists, so that a change of a default does not move its id."""
    launched: list[str] = []
    with suppress(ValueError):  # a bundle may hold any text
        launched = shlex.split(shareable(trial["command"]))
    # The user's config folder and the paths of their files are no settings, so they come from the launch.
    config = [f"{key}={value}" for key, value in pairwise(launched) if key in _CONFIG_OPTIONS]
    config += [word for word in launched if word.startswith(tuple(f"{key}=" for key in _CONFIG_OPTIONS))]
    given = dict(word.split("=", 1) for word in launched if _DATA_CHOICE.fullmatch(word))

    choices = {"model": trial["model"], "data": trial.get("data.name", trial["data_name"])}
    if not config and not (CONF / "model" / f"{trial['model']}.yaml").is_file():  # renamed by model.name
        choices["model"] = _shipped_model(trial)
    if trial.get("data.source") in OWN_SOURCES:
        choices |= ({"data.path": "FILE"} if choices["data"] == "file" else {}) | given
    # A class or function of the user's may have settings that no config file lists.
    own = ["model."] if "." in f"{trial.get('model.module')}{trial.get('model.variant')}" else []
    own += ["data."] if trial.get("data.source") == "user" else []
    implied = ["model.family", "data.name", "model.name" if choices["model"] == trial["model"] else ""]
    words = [f"{key}={value}" for key, value in choices.items()]
    settings = filled({key: trial[key] for key in setting_keys(trial)})
    for key in sorted(settings.keys() - implied - set(left_out(trial))):
        words.append(f"{'++' if key.startswith(tuple(own)) else ''}{key}={_for_hydra(settings[key])}")
    return shlex.join(["denoiselab", "train", *config, *words, f"seed={trial['seed']}"])


def left_out(trial: Row) -> list[str]:
    """The trial's settings that no longer exist. Without them, its command names another trial."""
    return [key for name in deleted_settings(trial.get("model.variant")) if (key := f"model.{name}") in trial]


def _shipped_model(trial: Row) -> str:
    """One in conf/model/ that has all of this trial's settings."""
    if "model.method" in trial:
        return trial["model.method"]
    if "model.kernel" in trial:
        return f"svm-{trial['model.kernel']}"
    if "model.variant" in trial:
        return "dgsn-plus" if "model.clip" in trial else "dgsn"
    return "stack" if "model.depth" in trial else "probe"


def _for_hydra(value: Any) -> str:
    if isinstance(value, str) and _BARE_WORD.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("${", r"\${")
