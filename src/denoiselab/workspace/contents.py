"""The files of a trial folder and of a stage, as bytes. None of these formats can hold code."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from pydantic_core import to_jsonable_python

from denoiselab.errors import UserError
from denoiselab.settings.data import OWN_SOURCES
from denoiselab.settings.revisions import STORED_LENGTH
from denoiselab.settings.trial import Trial
from denoiselab.training.outcome import Outcome, Point
from denoiselab.workspace.privacy import shareable
from denoiselab.workspace.provenance import Provenance
from denoiselab.workspace.record import FILE_NAME, ModelInfo, Record
from denoiselab.workspace.table import csv_text, escaped

if TYPE_CHECKING:
    from denoiselab.data import Dataset

RECORD = "trial.json"
MODEL_INFO = "model.json"
CURVES = "curves.csv"
PROGRESS = "progress.csv"  # in a bundle, the few points of the curves that the report draws
CORRECT = "correct.bits"
CONFUSION = "confusion.csv"
PREDICTIONS = "predictions.safetensors"
WEIGHTS = "weights.safetensors"
MOST_CONFUSED = 30  # classes: a larger matrix fits no page


def is_picture(name: str) -> bool:
    return name.endswith(".png") and bool(FILE_NAME.fullmatch(name))


def trial_files(trial: Trial, outcome: Outcome, dataset: "Dataset", origin: Provenance) -> dict[str, bytes]:
    labels = dataset.test.y
    record = Record(
        trial=trial.id,
        model=trial.model.name,
        data=trial.data.label_in_tables,
        seed=trial.seed,
        status=outcome.status,
        measures={name: value for name, value in outcome.measures.items() if math.isfinite(value)},
        best_epoch=outcome.best_epoch,
        seconds=outcome.seconds,
        message=shareable(outcome.message),
        test_rows=len(labels),
        ended=datetime.now(UTC).isoformat(timespec="microseconds"),
        code=trial.code[:STORED_LENGTH],
        data_checksum=trial.data_checksum,
        data_source=trial.data.source,
        device=outcome.device,
        arithmetic=outcome.arithmetic,
        settings=shareable(to_jsonable_python(trial.settings)),
        **origin,
    )
    files = {RECORD: record_bytes(record), CURVES: curves_bytes(outcome.curves)}
    if outcome.predictions is not None:
        smallest = np.min_scalar_type(len(dataset.classes))
        files[PREDICTIONS] = arrays_bytes({"predictions": outcome.predictions.astype(smallest)})
        files[CORRECT] = np.packbits(outcome.predictions == labels).tobytes()
        if trial.data.source in OWN_SOURCES and len(dataset.classes) <= MOST_CONFUSED:
            files[CONFUSION] = _confusion_bytes(dataset.classes, labels, outcome.predictions)
    if outcome.weights:
        info = ModelInfo(
            trial=trial.to_json(),
            classes=list(dataset.classes),
            image_shape=list(dataset.image_shape) if dataset.image_shape else None,
            data_schema=dataset.schema,
        )
        files |= {MODEL_INFO: info.model_dump_json().encode(), WEIGHTS: arrays_bytes(outcome.weights)}
    return files | {f"{name}.png": _png(picture) for name, picture in outcome.pictures.items()}


def _confusion_bytes(classes: Sequence[str], labels: np.ndarray, predictions: np.ndarray) -> bytes:
    """A line for each true class: its name, and how many of its test rows were taken for each class."""
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (labels, predictions), 1)
    return csv_text([escaped(name), *row] for name, row in zip(classes, counts)).encode()


def _parse_confusion(stored: bytes) -> dict[str, list[int]]:
    lines = list(csv.reader(io.StringIO(stored.decode())))
    if any(len(line) != len(lines) + 1 for line in lines):
        raise ValueError("it is not square")
    return {name.removeprefix("'"): list(map(int, counts)) for name, *counts in lines}


def record_bytes(record: Record) -> bytes:
    return record.model_dump_json(indent=1).encode()


def arrays_bytes(arrays: Mapping[str, np.ndarray]) -> bytes:
    # safetensors writes an array's memory as it lies, which would scramble a transposed view.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def curves_bytes(points: Iterable[Point]) -> bytes:
    return csv_text([Point._fields, *points]).encode()


def _parse_curves(stored: bytes) -> list[Point]:
    rows = list(csv.reader(io.StringIO(stored.decode())))[1:]
    points = [Point(curve, int(epoch), float(value), float(time)) for curve, epoch, value, time in rows]
    if not all(0 <= point.epoch < 2**31 and 0 <= point.time < 1e11 for point in points):
        raise ValueError("an epoch or a time is out of range")
    return points


def _png(picture: np.ndarray) -> bytes:
    from PIL import Image

    stored = io.BytesIO()
    Image.fromarray(picture).save(stored, "PNG")
    return stored.getvalue()


_PARSERS: dict[str, Callable[[bytes], Any]] = {
    CURVES: _parse_curves,
    PROGRESS: _parse_curves,
    CONFUSION: _parse_confusion,
    PREDICTIONS: safetensors.numpy.load,
    WEIGHTS: safetensors.numpy.load,
}


def parsed(name: str, stored: bytes, where: object) -> Any:
    """What a file of this name holds. One that a broken copy has cut short is an error."""
    if is_picture(name) and not stored.startswith(b"\x89PNG\r\n\x1a\n"):
        raise UserError(f"{where} is not a PNG picture. Restore or remove it.")
    try:
        return _PARSERS.get(name, bytes)(stored)
    except (ValueError, csv.Error, safetensors.SafetensorError):
        raise UserError(f"{where} is damaged. Restore it from a copy, or remove it.") from None
