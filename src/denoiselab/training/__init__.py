"""Lightning modules, one per phase, and the recipes that take a cohort through its phases."""
