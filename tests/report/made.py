"""Results with made-up figures, so that every expected value can be worked out by hand."""

import csv
import io
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import yaml
from PIL import Image

from denoiselab.report.sections import Report
from denoiselab.report.tables import pivot
from denoiselab.report.verdicts import judge
from denoiselab.settings import revisions
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.shipped import SWEEPS
from denoiselab.workspace.record import Record
from denoiselab.workspace.results import Results

ROWS = 1000
STACK = {"family": "stack", "depth": 3}
MODELS = {
    "sda": STACK | {"module": "da"},
    "sdaic": STACK | {"module": "daic"},
    "dbn": STACK | {"module": "rbm"},
    "dgsn": {"family": "dgsn", "variant": "dgsn", "depth": 3},
    "probe": {"family": "probe"},
}


class Made:
    def __init__(self):
        self.files = {}
        self.results = Results({}, [], lambda id: self.files.get(id, {}))

    def trial(self, model="sda", data="digits", seed=0, *, valid=5.0, test=5.0, status="finished", **other):
        """It gets its first `test` percent of the rows wrong. Other keywords are settings under `model.`.

        It has no width or epochs unless given them, so it meets every rule of full size.
        """
        measures = {"valid_error": valid, "test_error": test, "valid_loss": other.pop("loss", 1.0)}
        measures = {name: value for name, value in measures.items() if value is not None}
        measures |= other.pop("measures", {})
        settings = {"data.name": data.partition("/")[0], "data.source": other.pop("source", "original")}
        settings |= other.pop("settings", {}) | {"model.name": model}
        settings |= {} if model.startswith("svm") else {"seed": seed, "precision": "auto"}
        code, checksum = other.pop("code", None), other.pop("checksum", "0")
        settings |= {f"model.{key}": value for key, value in (MODELS.get(model, {}) | other).items()}
        code = code or revisions.current(settings) or "0"
        id = f"{digest([data, settings])[:14]}-{digest([code, checksum])[:8]}"
        if status != "missing":
            self.results.records[id] = Record(
                **{"trial": id, "model": model, "data": data, "seed": seed, "status": status},
                **{"measures": measures, "settings": settings, "test_rows": ROWS, "seconds": 6},
                **{"ended": "2020-01-01T00:00:00.000000+00:00", "version": "0", "code": code},
                **{"data_checksum": checksum, "device": "cpu", "arithmetic": "fp32"},
            )
            right = np.arange(ROWS) >= round((test or 0) * ROWS / 100)
            self.files[id] = {"correct.bits": _file(np.packbits(right).tobytes())}
        facts = {"settings": settings, "code": code, "data_checksum": checksum}
        return Planned(id=id, model=model, data=data, seed=seed, **facts)

    def seeds(self, *args, errors, **other):
        """One trial for each of these test errors."""
        return [self.trial(*args, seed=seed, test=error, **other) for seed, error in enumerate(errors)]

    def picture(self, trial, name):
        stored = io.BytesIO()
        Image.fromarray(np.eye(8, dtype=np.uint8) * 255).save(stored, "PNG")
        self.files[trial.id][f"{name}.png"] = _file(stored.getvalue())

    def launch(self, trials, name="mine", **fields):
        """Under the name of a shipped sweep, it has that sweep's title, scale, tables and figures."""
        file = SWEEPS / f"{name}.yaml"
        sweep = yaml.safe_load(file.read_bytes()) if file.exists() else {}
        given = {"launch": name, "title": name, "scale": "custom", "tables": {}, "figures": {}}
        given = {key: sweep.get(key, default) for key, default in given.items()}
        given |= {"filters": [], "changes": []} | fields
        command = " ".join(["denoiselab sweep", given["launch"], *given["filters"], *given["changes"]])
        created = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=len(self.results.manifests))
        manifest = Manifest(name=name, command=command, created=created, trials=trials, **given)
        self.results.manifests.append(manifest)

    def report(self):
        return Report(self.results)

    def view(self, name="best"):
        (found,) = [view for view in self.report().views if view.name == name]
        return found

    def cell(self, name="best"):
        (only,) = [cell for cell in self.view(name).shown if cell["trials"]]
        return only

    def lines(self, name="best", minor=False):
        """The cells that were launched, as text and marks."""
        lines = [line for line in pivot(self.view(name), brief=True).lines if minor or not line.minor]
        return [[f"{text.text} {text.marks}".strip() for text in line.texts] for line in lines]

    def judgement(self, claim):
        return next(judgement for judgement in judge(self.report()) if judgement.name == claim)


def ids(trials):
    return [trial.id for trial in trials]


def _file(content):
    return SimpleNamespace(read_bytes=lambda: content)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*.*")}
