"""Trials as the command line makes them."""

from functools import cache

from denoiselab.settings.compose import Composer
from denoiselab.sweep.grids import Expander
from denoiselab.sweep.plan import Overrides


@cache
def _expander():
    return Expander(Composer())


def trials(*overrides):
    expander = _expander()
    axes = Overrides.parse(expander.composer, overrides, multirun=True).axes
    found = []
    for grid in expander.grids(axes):
        settings = {key: values for key, values in axes.items() if not expander.is_group(key)}
        assert grid.replace(settings) == set(settings)
        found += expander.trials(grid)
    return found


def trial(*overrides):
    (only,) = trials(*overrides)
    return only
