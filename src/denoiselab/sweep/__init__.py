"""From sweep files and overrides to grids, trials and cohorts."""
