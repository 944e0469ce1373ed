"""Trains a plan's cohorts. launch.py is the way in.

scheduler.py writes a job for each cohort into a queue. launchers.py, or on Slurm submit.py, starts the
workers. worker.py takes jobs from the queue, trains them and saves their trials in the workspace.
"""
