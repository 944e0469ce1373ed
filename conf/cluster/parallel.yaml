# @package _global_
# Several workers on this machine, through Hydra's joblib launcher.
defaults:
  - override /hydra/launcher: joblib

cluster:
  workers: null            # null: one for each GPU, or for each core. They divide the cores and the memory
  checkpoint_seconds: 120  # the most training that a killed job loses, beyond its current epoch
  memory_gb: null          # the memory that cohorts are sized for; null: this machine's
  gpu_memory_gb: null      # the same for one GPU
