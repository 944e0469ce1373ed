defaults:
  - _self_
  - model: sdaic
  - data: digits
  - cluster: auto

seed: 0
precision: auto  # auto (bf16 products over fp32 weights where the hardware gains from them), bf16, fp32 or fp64
device: auto     # auto, cpu, cuda or cuda:N
tracking: mlflow # none leaves recording for a later command
experiment: null # MLflow's; by default $MLFLOW_EXPERIMENT_NAME, or else the data set
tags: {}         # of the runs in MLflow: +tags.owner=me
retrain: false   # true trains the trials again although they have ended, and their stages
budget: null     # such as 20s, 90m or 1h30m: stop in time and save; the same command goes on

hydra:
  job:
    name: denoiselab
    chdir: false
  output_subdir: null
  help:
    app_name: denoiselab train
