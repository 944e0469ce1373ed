"""Trials that were launched and have no folder yet."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from denoiselab.settings.manifest import Planned
from denoiselab.training.outcome import Point


@dataclass
class Unended:
    planned: Planned
    status: Literal["queued", "running", "failed", "interrupted"]
    message: str = ""  # why it failed
    log: Path | None = None
    curves: list[Point] = field(default_factory=list)
    started: float | None = None  # seconds since 1970
