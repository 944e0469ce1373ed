"""The usual way to run a grid: a Hydra multirun, with one Lightning fit and one MLflow run for each point.

It does the work that `denoiselab train -m` does: the same phases, a validation after each epoch, the best
epoch's weights kept, and the three errors measured with them.
"""

import os
from dataclasses import dataclass

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import hydra
import pytorch_lightning as pl
import torch
from hydra.core.config_store import ConfigStore
from networks import Dgsn, SdaicFinetune
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import MLFlowLogger
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from denoiselab import data
from denoiselab.settings.data import parse_data


@dataclass
class Settings:
    model: str = "sdaic"
    data: str = "mnist-basic"
    train_rows: int | None = None
    test_rows: int | None = None
    width: int = 256
    batch_size: int = 50
    alpha: float = 0.25
    pretrain_lr: float = 0.002
    pretrain_epochs: int = 15
    lr: float = 0.01
    epochs: int = 24
    sigma: float = 0.1
    init_scale: float = 0.03
    lambda_end: float = 0.01
    seed: int = 0


class Unsupervised(pl.LightningModule):
    def __init__(self, network: nn.Module, rate: float, name: str) -> None:
        super().__init__()
        self.network, self.rate, self.name = network, rate, name

    def training_step(self, rows: list[Tensor]) -> Tensor:
        loss = self.network(*rows)
        self.log(f"{self.name}_loss", loss, on_step=False, on_epoch=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), self.rate, self.network.momentum)


class Supervised(Unsupervised):
    def validation_step(self, rows: list[Tensor]) -> None:
        self.log("error", 100 * (self.network.scores(rows[0]).argmax(1) != rows[1]).float().mean())


class Annealed(Supervised):
    lambda_end: float

    def on_train_epoch_start(self) -> None:
        self.network.lambda_ = self.lambda_end ** (self.current_epoch / (self.trainer.max_epochs - 1))
        self.trainer.optimizers[0].param_groups[0]["lr"] = self.rate * 0.99**self.current_epoch


ConfigStore.instance().store("settings", Settings)


@hydra.main(config_path=None, config_name="settings", version_base="1.3")
def main(settings: Settings) -> float:
    """Returns the validation error."""
    pl.seed_everything(settings.seed)
    limits = {"train_rows": settings.train_rows, "test_rows": settings.test_rows}
    dataset = data.load(parse_data({"name": settings.data, **limits}))
    train, valid, test = (
        [torch.tensor(a) for a in split] for split in (dataset.train, dataset.valid, dataset.test)
    )
    logger = MLFlowLogger(tracking_uri="sqlite:///mlflow.db")
    logger.log_hyperparams(dict(settings))
    options = {"logger": logger, "devices": 1, "enable_progress_bar": False, "enable_model_summary": False}

    def shuffled(x: Tensor) -> DataLoader:
        return DataLoader(TensorDataset(x, train[1]), settings.batch_size, shuffle=True)

    if settings.model == "dgsn":
        network = Dgsn(settings.width, train[0].shape[1], settings.init_scale, settings.sigma)
        module = Annealed(network, settings.lr, "train")
        module.lambda_end = settings.lambda_end
    else:  # these losses are means over the batch, and the rates are per example
        network, codes = SdaicFinetune(settings.width, settings.alpha), train[0]
        for depth, layer in enumerate(network.layers, 1):
            trainer = pl.Trainer(max_epochs=settings.pretrain_epochs, enable_checkpointing=False, **options)
            rate = settings.pretrain_lr * settings.batch_size
            trainer.fit(Unsupervised(layer, rate, f"pretrain{depth}"), shuffled(codes))
            codes = layer.encode(codes).detach()
        module = Supervised(network, settings.lr * settings.batch_size, "train")
    trainer = pl.Trainer(max_epochs=settings.epochs, callbacks=[ModelCheckpoint(monitor="error")], **options)
    trainer.fit(module, shuffled(train[0]), DataLoader(TensorDataset(*valid), 500))
    errors = {}
    for name, split in {"train": train, "valid": valid, "test": test}.items():
        (found,) = trainer.validate(module, DataLoader(TensorDataset(*split), 500), "best", verbose=False)
        errors[f"{name}_error"] = found["error"]
    logger.log_metrics(errors)
    return errors["valid_error"]


if __name__ == "__main__":
    main()
