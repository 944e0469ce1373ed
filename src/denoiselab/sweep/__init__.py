"""From grids to trials, to cohorts, to the workers that train and save them."""
