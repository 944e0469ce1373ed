"""What a DA-IC's lateral weights V have learnt: the measures behind paper A's figures 3 and 5."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from denoiselab.models.autoencoders import InterdependentAutoencoder
from denoiselab.models.base import GreedyModule
from denoiselab.models.probe import mean_off_diagonal

PAIRS = 50
BLANK = 0.05  # of a typical filter's largest weight


@dataclass
class Links:
    """For each member, pairs of distinct units, strongest first."""

    positive: Tensor  # (members, pairs, 2)
    negative: Tensor
    # Figure 5: the negative pair and the input where both units start out active and V leaves just one so.
    rivals: Tensor  # (members, 2)
    contested: Tensor  # (members, features)
    before: Tensor  # (members, 2): their activities, before and after V
    after: Tensor


def strongest_links(module: GreedyModule, x: Tensor) -> Links | None:
    """A pair's link is the mean of its two weights. None for a module without a DA-IC's laterals."""
    if not isinstance(module, InterdependentAutoencoder) or module.width < 3:
        return None
    V = module.V.weight.nan_to_num()
    units = torch.triu_indices(module.width, module.width, 1, device=V.device).T
    link = (V + V.mT)[:, units[:, 0], units[:, 1]]
    count = min(PAIRS, len(units))
    positive, negative = units[link.topk(count).indices], units[link.topk(count, largest=False).indices]

    members = torch.arange(len(V), device=V.device)
    before, after = GreedyModule.encode(module, x), module.encode(x)
    started, ended = (h.mT[members[:, None, None], negative] for h in (before, after))
    contest = started.amin(2) * (ended.amax(2) - ended.amin(2))  # (members, pairs, rows)
    pair, row = torch.unravel_index(contest.flatten(1).argmax(1), contest.shape[1:])
    rivals = negative[members, pair]
    activities = [h[members, row].gather(1, rivals) for h in (before, after)]
    return Links(positive, negative, rivals, x[0, row], *activities)


def live_units(W: Tensor) -> Tensor:  # (members, inputs, units) -> (members, units)
    """L1 decay blanks some filters. Such a unit sees nothing, so its laterals say nothing of the method."""
    strength = W.nan_to_num().abs().amax(1)
    return strength > BLANK * strength.quantile(0.75, dim=1, keepdim=True)


def lateral_measures(module: Any, links: Links, correlations: Tensor) -> dict[str, list[float]]:
    V = module.V.weight
    diagonal = V.diagonal(dim1=1, dim2=2)
    largest = torch.maximum(V.abs().amax(1), V.abs().amax(2))  # in each unit's row and column
    filters = F.normalize(module.W.weight, dim=1)
    measures = {
        "v_units": V.new_full((len(V),), module.width),
        "v_diagonal_positive": (diagonal > 0).double().mean(1),
        "v_diagonal_dominant": (diagonal >= largest).double().mean(1),
    }
    live = live_units(module.W.weight)
    measures["v_live_units"] = live.sum(1)
    for name, units in {"positive": diagonal > 0, "dominant": diagonal >= largest}.items():
        measures[f"v_live_diagonal_{name}"] = (units & live).sum(1).double() / live.sum(1)
    members = torch.arange(len(V), device=V.device)[:, None]
    # Blank filters are all alike, so only live pairs show how alike two units are by chance.
    live_pairs = (live[:, :, None] & live[:, None]).triu(1)
    for name, matrix in {"similarity": filters.mT @ filters, "coactivity": correlations}.items():
        measures[f"linked_all_{name}"] = mean_off_diagonal(matrix)
        measures[f"linked_live_{name}"] = (matrix * live_pairs).sum((1, 2)) / live_pairs.sum((1, 2))
        for sign, pairs in {"positive": links.positive, "negative": links.negative}.items():
            values = matrix[members, pairs[:, :, 0], pairs[:, :, 1]]
            measures[f"linked_{sign}_{name}"] = values.mean(1)
            measures[f"linked_{sign}_{name}_se"] = values.std(1) / values.shape[1] ** 0.5
    for when, activities in {"before": links.before, "after": links.after}.items():
        measures |= {
            f"inhibition_first_{when}": activities[:, 0],
            f"inhibition_second_{when}": activities[:, 1],
        }
    return {name: values.tolist() for name, values in measures.items()}
