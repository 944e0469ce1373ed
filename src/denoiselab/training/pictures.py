"""Grey pictures of inputs, filters and reconstructions, for data that are images."""

import numpy as np
import torch
from torch import Tensor

from denoiselab.data import Dataset
from denoiselab.models.base import Classifier
from denoiselab.models.dgsn import DGSN
from denoiselab.training.laterals import Links

COLUMNS = 12
SIDE = 56  # pixels that an image gets at least, since viewers blur what they enlarge


def sample_inputs(dataset: Dataset) -> dict[str, np.ndarray]:
    if dataset.image_shape is None:
        return {}
    return {"inputs": tile(torch.from_numpy(dataset.train.x[: 3 * COLUMNS]), dataset.image_shape)}


def pictures_of(model: Classifier, dataset: Dataset, links: Links | None) -> list[dict[str, np.ndarray]]:
    """For each member. Filters are the first units', unsorted."""
    shape, weights = dataset.image_shape, model.first_weights()
    pictures: list[dict[str, np.ndarray]] = [{} for _ in weights]
    if shape is None:
        return pictures
    x = torch.from_numpy(dataset.valid.x[None, :COLUMNS]).to(weights)
    walkbacks = [reconstruction for reconstruction, _ in model.walk(x)] if isinstance(model, DGSN) else []
    for member, drawn in enumerate(pictures):
        filters = _as_grey(weights[member].T)
        drawn["filters"] = tile(filters[: 6 * COLUMNS], shape)
        if walkbacks:
            drawn["walkback"] = tile(
                torch.cat([x[0], *(step[member] for step in walkbacks)]), shape, x.shape[1]
            )
        if links:
            for name, pairs in {"positive": links.positive, "negative": links.negative}.items():
                shown = pairs[member, :COLUMNS]
                drawn[f"pairs-{name}"] = tile(filters[shown.T.flatten()], shape, len(shown))
            contest = torch.cat([links.contested[member, None], filters[links.rivals[member]]])
            drawn["inhibition"] = tile(contest, shape, 3)
    return pictures


def _as_grey(filters: Tensor) -> Tensor:
    """Zero is mid-grey. Black and white are ∓3, as in paper A, or less where the weights stay smaller."""
    filters = filters.nan_to_num()
    limit = filters.abs().amax(1).quantile(0.75).clamp(1e-12, 3)
    return filters / (2 * limit) + 0.5


def tile(images: Tensor, shape: tuple[int, int], columns: int = COLUMNS) -> np.ndarray:
    """Rows of values in [0, 1], as a grid of images with light grey lines between them."""
    grey = (255 * images.nan_to_num().clamp(0, 1)).round().byte().cpu().numpy().reshape(-1, *shape)
    zoom, line = -(-SIDE // max(shape)), 2
    grey = grey.repeat(zoom, 1).repeat(zoom, 2)
    columns = min(columns, len(grey))
    grey = np.pad(grey, [(0, -len(grey) % columns), (0, line), (0, line)], constant_values=190)
    _, height, width = grey.shape
    return (
        grey.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)[:-line, :-line]
    )
