"""Which launches may fill the same tables. Those that may not each get an edition of the sweep's tables."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from denoiselab.report import names
from denoiselab.settings.data import REBUILDABLE
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.workspace.privacy import shareable


@dataclass(eq=False)
class Setting:
    """The trials of one launch that differ only in their seed."""

    facts: dict[str, Any]  # the dotted settings, and `data`, `model` and `network`
    trials: list[Planned]
    command: str

    @property
    def ids(self) -> list[str]:
        return [trial.id for trial in self.trials]


@dataclass(eq=False)
class Edition:
    """One sweep at one scale, with one set of changes, on one source of data."""

    manifests: list[Manifest]  # oldest first
    source: str | None  # original or rebuilt; None when no data set has two forms

    @property
    def latest(self) -> Manifest:
        return self.manifests[-1]

    @property
    def changes(self) -> list[str]:
        return shareable(_changes(self.latest))

    @cached_property
    def launches(self) -> list[list[Setting]]:
        return [_settings(manifest, self.source) for manifest in self.manifests]

    @cached_property
    def slug(self) -> str:
        """Names its folders, and stays the same whatever else the workspace holds."""
        name, launch, scale, _ = _kind(self.latest)
        words = [name, launch if launch != name else "", "rebuilt" if self.source == "rebuilt" else ""]
        plain = "-".join(filter(None, words))
        slug = re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:80]
        suffix = digest([name, launch, scale, self.changes])[:6] if self.changes or slug != plain else ""
        return "-".join(filter(None, [slug, suffix]))

    @property
    def unfiltered_command(self) -> str | None:
        """What would fill the other cells, if every launch so far picked only some."""
        if not all(map(_filters, self.manifests)):
            return None
        filters = _filters(self.latest)
        return shlex.join(word for word in shlex.split(self.latest.command) if word not in filters)

    @property
    def caveats(self) -> list[str]:
        """How these runs differ from the sweep as the paper ran it."""
        launch = self.latest
        changed = bool(self.changes)
        if launch.scale == "custom":  # to a sweep of the user's, data is the input and no change
            own = [change for change in self.changes if not change.lstrip("+").startswith("data.")]
            changed = bool(own) or launch.launch != launch.name
        flags = {
            "reduced size": launch.scale == "reduced",
            "changed settings": changed and launch.name != "train",
            "rebuilt data": self.source == "rebuilt",
        }
        return [caveat for caveat, applies in flags.items() if applies]

    @property
    def distance(self) -> tuple[bool, bool, bool]:
        """Sorts the editions of a sweep, the closest to the paper first."""
        return bool(self.changes), self.latest.scale != "paper", self.source == "rebuilt"


def editions(manifests: Iterable[Manifest]) -> list[Edition]:
    kinds: dict[tuple, list[Manifest]] = {}
    for manifest in sorted(manifests, key=lambda manifest: (manifest.created, manifest.command)):
        kinds.setdefault(_kind(manifest), []).append(manifest)
    found = []
    for group in kinds.values():
        sources = [{_source(trial) for trial in manifest.trials} - {None} for manifest in group]
        for source in sorted(set().union(*sources), key=str) or [None]:
            fitting = [manifest for manifest, own in zip(group, sources) if source in own or not own]
            # A launch of the whole sweep also retires the cells that its file no longer has.
            whole = [index for index, manifest in enumerate(fitting) if not _filters(manifest)]
            found.append(Edition(fitting[max(whole, default=0) :], source))
    taken: Counter[str] = Counter()
    for edition in found:  # slugs leave out folders, in which alone two editions may differ
        taken[edition.slug] += 1
        edition.slug += f"-{taken[edition.slug]}" * (taken[edition.slug] > 1)
    return found


def _kind(manifest: Manifest) -> tuple[str, str, str, tuple[str, ...]]:
    # `papers` and a sweep by itself are the same runs; two files that each shrink a sweep are not.
    launch = manifest.name if manifest.scale == "paper" else manifest.launch
    return manifest.name, launch, manifest.scale, tuple(_changes(manifest))


def _changes(manifest: Manifest) -> list[str]:
    return sorted(_without_source(manifest.changes))


def _filters(manifest: Manifest) -> list[str]:
    return _without_source(manifest.filters)


def _without_source(overrides: Sequence[str]) -> list[str]:
    return [override for override in overrides if not override.lstrip("+").startswith("data.source=")]


def _source(trial: Planned) -> str | None:
    return trial.settings.get("data.source") if trial.settings.get("data.name") in REBUILDABLE else None


def _settings(manifest: Manifest, source: str | None) -> list[Setting]:
    settings: dict[str, Setting] = {}
    namesakes: Counter[tuple[str, str, int]] = Counter()
    for trial in manifest.trials:
        if _source(trial) not in (None, source):
            continue
        facts = {key: value for key, value in trial.settings.items() if key != "seed"}
        key = repr(sorted(facts.items()))
        # Files of one name in two folders differ in nothing but their ids.
        namesakes[key, trial.data, trial.seed] += 1
        copy = namesakes[key, trial.data, trial.seed]
        data = trial.data if copy == 1 else f"{trial.data} ({copy})"
        if (key := key + data) not in settings:
            facts = {
                key: str(value) if isinstance(value, list | tuple | dict) else value
                for key, value in facts.items()
            }
            facts |= {"data": data, "model": trial.model, "network": names.network(trial.model, facts)}
            settings[key] = Setting(facts, [], manifest.command)
        settings[key].trials.append(trial)
    for setting in settings.values():
        setting.trials.sort(key=lambda trial: trial.seed)
    return list(settings.values())


def varied(settings: Iterable[Setting], within: Sequence[str]) -> dict[tuple, list[str]]:
    """For each group of settings that agree on `within`, the dotted keys that take several values."""
    seen: dict[tuple, dict[str, set[str]]] = {}
    for setting in settings:
        values = seen.setdefault(tuple(setting.facts.get(key) for key in within), {})
        for key, value in setting.facts.items():
            values.setdefault(key, set()).add(repr(value))
        for key in ROW_LIMITS:  # absent means all rows, which is a value too
            values.setdefault(key, set()).add(repr(setting.facts.get(key)))
    return {
        group: sorted(key for key, taken in values.items() if len(taken) > 1 and key not in _DERIVED)
        for group, values in seen.items()
    }


ROW_LIMITS = ("data.train_rows", "data.valid_rows", "data.test_rows")
_DERIVED = ("data", "model", "network", "model.name", "model.family", "setting")
