# @package _global_
# One Slurm array, through Hydra's submitit launcher. Its other options are under hydra.launcher.
defaults:
  - override /hydra/launcher: submitit_slurm

cluster:
  partition: null
  account: null
  gpus: 1                  # for each job: 1, or 0 to train on CPUs
  cpus: 4
  memory_gb: 16
  gpu_memory_gb: 16        # of the smallest GPU that a job may be given
  minutes: 240             # the time limit, at which a job saves and is requeued
  jobs_at_once: 16
  wait: true               # false submits and returns; `status` and `report` pick the results up
  workers: null            # jobs in the array; null: as many as the trials keep busy, up to jobs_at_once
  streams: 4               # the most small dGSN cohorts that run side by side on one GPU
  checkpoint_seconds: 120  # the most training that a killed job loses, beyond its current epoch

hydra:
  launcher:
    partition: ${cluster.partition}
    account: ${cluster.account}
    gpus_per_node: ${cluster.gpus}
    cpus_per_task: ${cluster.cpus}
    mem_gb: ${cluster.memory_gb}
    timeout_min: ${cluster.minutes}
    array_parallelism: ${cluster.jobs_at_once}
    max_num_timeout: 100
    stderr_to_stdout: true
