"""The usual way to search: Optuna's TPE, with one Lightning fit and one MLflow run for each trial.

python benchmarks/stock_search.py TRIALS model=dgsn data=digits model.lr=0.03,0.1
"""

import sys

import optuna
from omegaconf import OmegaConf
from stock_sweep import Settings, main


def objective(trial: optuna.Trial) -> float:
    settings = OmegaConf.structured(Settings)
    for override in sys.argv[2:]:
        key, _, values = override.partition("=")
        settings[key.rpartition(".")[2]] = trial.suggest_categorical(key, values.split(","))
    return main(settings)


if __name__ == "__main__":
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)).optimize(objective, int(sys.argv[1]))
