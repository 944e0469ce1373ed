"""A trial is one setting with one seed. Its id decides whether it is ever trained again."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from denoiselab.settings.data import DataSettings, parse_data
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.model import ModelSettings, parse_stored
from denoiselab.settings.model.greedy import GreedySettings
from denoiselab.settings.revisions import revision

_ID_FORMAT = 1  # a part of every id

Precision = Literal["auto", "bf16", "fp32", "fp64"]


@dataclass(frozen=True)
class Trial:
    model: ModelSettings
    data: DataSettings
    seed: int
    precision: Precision
    data_checksum: str

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every setting that affects the result, under its dotted name."""
        dotted = {f"model.{key}": value for key, value in self.model.in_id().items()}
        dotted |= {f"data.{key}": value for key, value in self.data.effective().items()}
        if self.model.is_network:
            return dotted | self._run
        return dotted | {"seed": self.seed} if self.data.folds or self.data.labelled_rows else dotted

    @cached_property
    def id(self) -> str:
        """`settings-revision`: the first part stays the same when the code or the data's content changes."""
        return f"{digest(self.settings)[:14]}-{digest([self.code, self.data_checksum, _ID_FORMAT])[:8]}"

    @property
    def code(self) -> str:
        """The revision of the code that trains it."""
        return revision(*self.model.classes())

    @cached_property
    def shape(self) -> str:
        """Trials with equal shapes can be members of one cohort."""
        precision = self.settings.get("precision")
        shared = [self.model.shape(), self.data.effective(), self.data_checksum, precision]
        if self.data.labelled_rows:
            return digest([*shared, self.seed])
        return digest([*shared, self.seed % self.data.folds] if self.data.folds else shared)

    @cached_property
    def stages(self) -> list[str]:
        """The ids of the pre-trained layers that this trial starts from, bottom first."""
        model = self.model
        if not isinstance(model, GreedySettings) or not model.pretrain_epochs:
            return []
        code = revision(model.module_class())
        data = self.data.effective()
        if self.data.unlabelled == "use":  # pre-training takes the same rows, however many have labels
            data.pop("labelled_rows", None)
        ids = [digest([data, self.data_checksum, self._run, code, _ID_FORMAT])]
        for layer in range(1, getattr(model, "depth", 1) + 1):
            ids.append(digest([ids[-1], model.of_layer(layer)])[:22])
        return ids[1:]

    @property
    def _run(self) -> dict[str, Any]:
        return {"seed": self.seed, "precision": self.precision}

    def to_json(self) -> dict[str, Any]:
        """All that a worker needs, paths included. `from_json` gives the same id unless the code changed."""
        model, data = self.model.model_dump(mode="json"), self.data.model_dump(mode="json")
        return {"id": self.id, "model": model, "data": data, "data_checksum": self.data_checksum, **self._run}

    @classmethod
    def from_json(cls, raw: Mapping[str, Any]) -> Self:
        model, data = parse_stored(raw["model"]), parse_data(raw["data"])
        return cls(model, data, raw["seed"], raw["precision"], raw["data_checksum"])
