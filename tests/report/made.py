"""Results with made-up figures, so that every expected value can be worked out by hand."""

import csv
import io
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import yaml
from PIL import Image

from denoiselab.report.editions import chapters
from denoiselab.report.ledger import Ledger
from denoiselab.report.verdicts import judge
from denoiselab.settings.fingerprint import digest
from denoiselab.settings.manifest import Manifest, Planned
from denoiselab.settings.shipped import SWEEPS
from denoiselab.workspace.record import Record
from denoiselab.workspace.results import Results

ROWS = 1000
MODULES = {"sda": "da", "sdaic": "daic", "dbn": "rbm"}


class Made:
    def __init__(self):
        self.files = {}
        self.results = Results({}, [], lambda id: self.files.get(id, {}))

    def trial(self, model="sda", data="digits", seed=0, *, valid=5.0, test=5.0, status="finished", **other):
        """It gets its first `test` percent of the rows wrong. Other keywords are settings under `model.`."""
        measures = {"valid_error": valid, "test_error": test, "valid_loss": other.pop("loss", 1.0)}
        measures = {name: value for name, value in measures.items() if value is not None}
        measures |= other.pop("measures", {})
        settings = {"data.name": data.partition("/")[0], "data.source": other.pop("source", "original")}
        settings |= other.pop("settings", {}) | {"seed": seed, "precision": "auto", "model.name": model}
        settings |= {"model.depth": 3} if model in (*MODULES, "dgsn") else {}
        settings |= {"model.module": MODULES[model]} if model in MODULES else {}
        settings |= {f"model.{key}": value for key, value in other.items()}
        id = f"{digest([data, settings])[:14]}-00000000"
        if status != "missing":
            self.results.records[id] = Record(
                **{"trial": id, "model": model, "data": data, "seed": seed, "status": status},
                **{"measures": measures, "settings": settings, "test_rows": ROWS, "seconds": 6},
                **{"ended": "2020-01-01T00:00:00.000000+00:00", "version": "0", "code": "0"},
                **{"data_checksum": "0", "device": "cpu", "arithmetic": "fp32"},
            )
            right = np.arange(ROWS) >= round((test or 0) * ROWS / 100)
            self.files[id] = {"correct.bits": _file(np.packbits(right).tobytes())}
        return Planned(id=id, model=model, data=data, seed=seed, settings=settings)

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

    def chapters(self):
        return chapters(Ledger(self.results), self.results.manifests)

    def exhibit(self, name="best"):
        (found,) = [e for chapter in self.chapters() for e in chapter.exhibits if e.name == name]
        return found

    def cell(self, name="best"):
        (only,) = self.exhibit(name).cells
        return only

    def judgement(self, claim):
        judged = judge(self.chapters(), Ledger(self.results))
        return next(editions[0] for editions in judged if editions[0].name == claim)


def _file(content):
    return SimpleNamespace(read_bytes=lambda: content)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*.*")}
