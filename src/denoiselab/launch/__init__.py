"""Trains a plan's cohorts: jobs, workers, Hydra's launchers and their status."""
