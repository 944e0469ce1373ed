# @package _global_
# Workers in processes of their own, on all GPUs or cores, through Hydra's joblib launcher.
defaults:
  - override /hydra/launcher: joblib

cluster:
  workers: null            # they divide the cores and the memory; null: one for each GPU or core that the trials keep busy
  checkpoint_seconds: 120  # the most training that a killed job loses, beyond its current epoch
  memory_gb: null          # the memory that cohorts are sized for; null: this machine's
  gpu_memory_gb: null      # the same for one GPU
  streams: 4               # the most small dGSN cohorts that run side by side on one GPU
