"""Lightning modules, one per phase, and the functions that take a cohort through its phases."""
