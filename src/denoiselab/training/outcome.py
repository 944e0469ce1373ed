"""What training hands back. Plain numbers and arrays, so that readers of results need no torch."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np


class Point(NamedTuple):
    curve: str  # phase/measure, such as pretrain1/loss or train/valid_error
    epoch: int  # from 1
    value: float
    time: float  # seconds since 1970


@dataclass
class Outcome:
    """One trial, run to an end. Errors are in percent, from the weights of the best epoch."""

    status: Literal["finished", "diverged", "collapsed"]
    measures: dict[str, float]  # train_error, valid_error, test_error, valid_loss, others; all finite
    seconds: float  # this trial's share of its cohort's time
    device: str  # such as cpu or NVIDIA H100
    arithmetic: str  # the precision of the products: what `precision=auto` came to
    message: str = ""  # why it diverged or collapsed
    best_epoch: int | None = None
    curves: list[Point] = field(default_factory=list)
    predictions: np.ndarray | None = None  # the class index for each test row
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    pictures: dict[str, np.ndarray] = field(default_factory=dict)  # grey, uint8


@dataclass
class Stage:
    """One pre-trained layer of one member."""

    weights: dict[str, np.ndarray]
    curves: list[Point]
