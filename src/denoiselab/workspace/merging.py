"""Trials that ended elsewhere count as ended here. The source is only read, and nothing here is replaced."""

from dataclasses import dataclass

from denoiselab.workspace import atomic, contents
from denoiselab.workspace.folders import Workspace
from denoiselab.workspace.record import ModelInfo, parse
from denoiselab.workspace.results import Results

# The weights come last: whoever finds them may rely on the rest.
_COPIED = (
    *(contents.CORRECT, contents.CONFUSION, contents.CURVES, contents.PROGRESS),
    *(contents.PREDICTIONS, contents.MODEL_INFO, contents.WEIGHTS),
)


@dataclass
class Merged:
    added: int = 0
    completed: int = 0  # were here already, and gained files such as their weights
    known: int = 0  # were here already, and gained nothing
    manifests: int = 0


def merge(workspace: Workspace, results: Results) -> Merged:
    merged, here = Merged(), workspace.ended()
    for trial, record in results.records.items():
        if trial not in here:
            files = {contents.RECORD: contents.record_bytes(record)} | _files(results, trial, set())
            if workspace.save_files(trial, files):
                merged.added += 1
        # Another training of the trial gave other weights, which would not match the numbers that are here.
        elif (ours := workspace.read_trial(trial)).ended == record.ended and (
            files := _files(results, trial, set(workspace.files(trial)))
        ):
            if not ours.test_rows:  # it came from a run of version 0.1.0, which did not record them
                files = {contents.RECORD: contents.record_bytes(record)} | files
            with workspace.writing() as drafts:
                for name, stored in files.items():
                    atomic.write_file(workspace.folder(trial) / name, stored, drafts)
            merged.completed += 1
    merged.known = len(results.records) - merged.added - merged.completed
    merged.manifests = workspace.merge_manifests(results.manifests)
    return merged


def _files(results: Results, trial: str, present: set[str]) -> dict[str, bytes]:
    """The trial's files that are wanted here, each checked."""
    if contents.CURVES in present:  # they include what a bundle has of them
        present = present | {contents.PROGRESS}
    offered = {name: file for name, file in results.files(trial).items() if name not in present}
    names = [*filter(contents.is_picture, offered), *_COPIED]
    files = {name: offered[name].read_bytes() for name in names if name in offered}
    if contents.CORRECT in files:
        results.correct(trial)  # raises if the file is damaged
    if contents.MODEL_INFO in files:
        info = parse(ModelInfo, files[contents.MODEL_INFO], offered[contents.MODEL_INFO])
        files[contents.MODEL_INFO] = info.model_copy(update={"merged": True}).model_dump_json().encode()
    for name, stored in files.items():
        contents.parsed(name, stored, offered[name])
    return files
