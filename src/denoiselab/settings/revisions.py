"""A revision names code by the numbers that it gives, so that tidying the code orphans no result.

Any edit to code that decides a number changes its hash. A hash is its own revision, unless revisions.json
lists it under an earlier one, which `make same-results` does only when the numbers are the same.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from denoiselab.settings.fingerprint import PACKAGE, digest, file_hash, source_hashes
from denoiselab.settings.model import stored_classes
from denoiselab.settings.model.dgsn import VARIANTS
from denoiselab.settings.model.greedy import MODULE_CLASSES

LISTED = Path(__file__).with_name("revisions.json")
STORED_LENGTH = 16  # of a revision in a trial's record

_MODELS = "denoiselab.models."
_OWN_ENGINES = {"svm": "svms", "baselines": "baselines"}  # the families that are no networks
_DECIDE_NO_NUMBER = {"__init__", "context", "outcome", "pictures", "standalone", "trainer_options"}


def family(*classes: str) -> str:
    """The name in revisions.json of some built-in classes: their files, such as rbm+stack."""
    return "+".join(_module(name).removeprefix(_MODELS) for name in classes)


def source(*classes: str) -> str:
    """The hash of these classes' files, of the model code that they import, and of the engine."""
    engine = {f"{path.parent.name}/{path.name}": file_hash(path) for path in _engine(family(*classes))}
    return digest(source_hashes(map(_module, classes)) | engine)


@cache
def revision(*classes: str) -> str:
    """For a user's class it has two parts, `theirs+ours`: their files' hash, and our code's revisions."""
    listed = {entry["source"]: entry["revision"] for entry in json.loads(LISTED.read_bytes()).values()}
    if all(map(is_built_in, classes)):
        hashed = source(*classes)
        return listed.get(hashed, hashed)
    hashes = source_hashes(map(_module, classes))
    theirs = {module: hashed for module, hashed in hashes.items() if not is_built_in(module)}
    relatives = VARIANTS if f"{_MODELS}dgsn" in hashes else MODULE_CLASSES
    ours = [revision(name, *filter(is_built_in, classes)) for name in relatives.values()]
    return f"{digest(theirs)[:8]}+{digest(sorted(set(ours)))}"


def is_built_in(name: str) -> bool:
    return name.startswith(_MODELS)


def current(settings: Mapping[str, Any]) -> str | None:
    """What `Record.code` would be today for these dotted settings. None for a user's own class."""
    classes = stored_classes(settings)
    if not classes or family(*classes) not in _listed_families() or not all(map(is_built_in, classes)):
        return None
    return revision(*classes)[:STORED_LENGTH]


@cache
def _listed_families() -> set[str]:
    return set(json.loads(LISTED.read_bytes()))


def _module(name: str) -> str:
    return name.rpartition(".")[0]


def _engine(family: str) -> list[Path]:
    training = PACKAGE / "training"
    folds = PACKAGE / "data" / "dataset.py"  # the rest of the data counts by its checksum
    if family in _OWN_ENGINES:
        names = (_OWN_ENGINES[family], "assessment", "failures", "rare_classes")
        return [folds, *(training / f"{name}.py" for name in names)]
    files = [folds, *PACKAGE.glob("cohort/*.py"), *training.glob("*.py")]
    return [path for path in files if path.stem not in {*_DECIDE_NO_NUMBER, *_OWN_ENGINES.values()}]
