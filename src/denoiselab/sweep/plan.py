"""A command line, expanded and checked: all that launching needs."""

from dataclasses import dataclass

from omegaconf import DictConfig

from denoiselab.settings.manifest import Manifest
from denoiselab.settings.trial import Trial


@dataclass
class Plan:
    trials: list[Trial]  # each once, in the sweep's order
    manifests: list[Manifest]
    config: DictConfig  # conf/config.yaml with Hydra's own node: cluster, device, tracking, retrain
