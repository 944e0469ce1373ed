"""Trials as the command line makes them, with the papers' defaults unless a model.preset is given."""

from functools import cache

from denoiselab.settings.compose import Composer
from denoiselab.sweep.grids import Expander
from denoiselab.sweep.overrides import Overrides


@cache
def _expander():
    return Expander(Composer())


def trials(*overrides):
    expander = _expander()
    axes = Overrides.parse(expander.composer, ["model.preset=paper", *overrides]).axes
    found = []
    for grid in expander.grids(axes):
        settings = {key: values for key, values in axes.items() if not expander.composer.is_group(key)}
        grid.replace(settings)
        assert set(grid.axes) == {key.lstrip("+") for key in settings}
        found += expander.trials(grid)
    return found


def trial(*overrides):
    (only,) = trials(*overrides)
    return only
