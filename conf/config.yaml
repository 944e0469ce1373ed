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

search:
  trials: null   # with -m or in a sweep: train only so many settings for each model and data set
  sampler: tpe   # tpe learns from the validation errors of earlier rounds; random does not
  seed: 0        # of the sampler
  per_round: 8   # settings that tpe draws and trains together; raise it to fill many workers
  each: []       # settings that get a search for each of their values, such as [model.depth]

hydra:
  job:
    name: denoiselab
    chdir: false
  output_subdir: null
  help:
    app_name: denoiselab train
