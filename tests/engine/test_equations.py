"""In float64, every phase follows the plain equations of tests/plain.py, step for step."""

from collections import defaultdict

import numpy as np
import plain
import pytest
import torch
from builders import trials

from denoiselab.cohort import Matrix, Members, Noise, NoiseSource, sgd
from denoiselab.cohort.sgd import CohortSGD
from denoiselab.models.rbm import RBM
from denoiselab.models.stack import Encoder
from denoiselab.training.batches import CohortData, Rows
from denoiselab.training.build import classifier, members_of, model_class
from denoiselab.training.context import Context, Phase
from denoiselab.training.phases import (
    DGSNPlusTraining,
    DGSNTraining,
    FineTuning,
    GlobalFineTuning,
    Pretraining,
)

ROWS, FEATURES, CLASSES, BATCH, EPOCHS = 11, 9, 3, 4, 3  # the last minibatch is a short one
SMALL = ["model.width=7", f"model.batch_size={BATCH}", "seed=0,1"]
GREEDY = [*SMALL, f"model.pretrain_epochs={EPOCHS}", "model.iterations=3"]

X = torch.rand(ROWS, FEATURES, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
Y = torch.arange(ROWS) % CLASSES


def cohort(*overrides):
    settings, seeds = zip(*((trial.model, trial.seed) for trial in trials(*overrides)))
    return settings[0], members_of(settings, seeds, precision="fp64")


@pytest.fixture
def follow(device, monkeypatch):
    """Trains a cohort, then each member again by `move`, on the same minibatches and the same noise."""
    drawn, draw = [], NoiseSource.draw

    def spy(source, key, steps, rows):
        tensors = draw(source, key, steps, rows)
        drawn.extend(
            {kind: t[step].cpu() for kind, t in zip(source.requests, tensors)} for step in range(steps)
        )
        return tensors

    monkeypatch.setattr(NoiseSource, "draw", spy)

    def run(training, move):
        model, members = training.model, training.members
        initial = [model.weights_of(member) for member in range(len(members))]
        data = CohortData(members, Rows(X[None].to(device), Y.to(device)))
        Context(device).fit(Phase("train", training, data, []))
        for member, settings in enumerate(members.settings):
            p = {name: torch.from_numpy(value) for name, value in initial[member].items()}
            state, noises, losses = defaultdict(float), iter(drawn), []
            for epoch in range(EPOCHS):
                (block,) = data.blocks(epoch)
                assert sorted(block.order[member].tolist()) == list(range(ROWS))
                total = 0
                for rows in block.order[member].cpu().split(BATCH):
                    step = next(noises)
                    examples = [
                        (X[row], Y[row], stream(step, members.seed_index[member], at))
                        for at, row in enumerate(rows)
                    ]
                    total += move(p, examples, dict(settings), epoch, state)
                losses.append(total / ROWS)
            curve = [point.value for point in training.curves[member] if point.curve == "train/loss"]
            np.testing.assert_allclose(curve, losses, rtol=1e-10)
            for name, value in model.weights_of(member).items():
                np.testing.assert_allclose(value, p[name].numpy(), rtol=0, atol=1e-11, err_msg=name)
            assert any(
                np.abs(p[name].numpy() - value).max() > 1e-3 for name, value in initial[member].items()
            )

    return run


def stream(step, seed, row):
    left = {kind: tensor[seed, row] for kind, tensor in step.items()}

    def take(kind, units):
        taken, left[kind] = left[kind][:units], left[kind][units:]
        return taken

    return take


def gradients(cost, p, examples, settings):
    """Of the cost summed over the examples."""
    leaves = {name: value.clone().requires_grad_() for name, value in p.items()}
    total = sum(cost(leaves, x, y, settings, noise) for x, y, noise in examples)
    total.backward()
    found = {name: leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}
    if settings.get("module") in ("da-settling", "srbm"):  # the plain version reads the upper triangle
        found |= {name: g + g.T for name, g in found.items() if name.endswith("V.weight")}
    return total.item(), found


def descent(cost, rate):
    def move(p, examples, settings, epoch, state):
        total, found = gradients(cost, p, examples, settings)
        for name, gradient in found.items():
            p[name] = p[name] - settings[rate] * gradient
            if rate == "pretrain_lr" and name.endswith("weight"):
                threshold = settings[rate] * settings["l1"] * len(examples)
                p[name] = p[name].sign() * (p[name].abs() - threshold).relu()
        return total

    return move


@pytest.mark.parametrize("module", ["da", "daic", "da-settling"])
@pytest.mark.parametrize("masking", ["exact", "independent"])
def test_autoencoders_follow_the_paper(follow, module, masking):
    axes = ["model.alpha=0.2,0.5", "model.pretrain_lr=0.05,0.1", "model.l1=0,0.02"]
    settings, members = cohort(
        "model=probe", f"model.module={module}", f"model.masking={masking}", *GREEDY, *axes
    )
    follow(
        Pretraining(model_class(settings)(members, FEATURES)), descent(plain.autoencoder_cost, "pretrain_lr")
    )


@pytest.mark.parametrize("module", ["rbm", "srbm"])
def test_boltzmann_machines_follow_contrastive_divergence(follow, module):
    def move(p, examples, settings, epoch, state):
        results = [plain.contrastive_divergence(p, x, settings, noise) for x, _, noise in examples]
        for name in p:
            p[name] = p[name] + settings["pretrain_lr"] * sum(moves[name] for _, moves in results)
        return sum(cost.item() for cost, _ in results)

    settings, members = cohort("model=probe", f"model.module={module}", *GREEDY, "model.pretrain_lr=0.05,0.1")
    follow(Pretraining(model_class(settings)(members, FEATURES)), move)


def test_an_rbm_step_matches_a_hand_calculation():
    """x = (1, 0), W = (ln 3, -ln 3), biases 0. Then h⁺ = 3/4, and u = 0.5 samples h = 1. The visible
    probabilities are (3/4, 1/4), and u = (0.9, 0.1) samples v = (0, 1), so h⁻ = 1/4."""
    rbm = RBM(Members([{"width": 1, "init_gain": 1.0}], [0], dtype=torch.float64), inputs=2)
    rbm.W.weight.data[0, :, 0] = torch.tensor([np.log(3), -np.log(3)])
    noise = Noise({"uniform": torch.tensor([[[0.5, 0.9, 0.1]]])})
    cost = rbm.cost(torch.tensor([[[1.0, 0.0]]], dtype=torch.float64), noise)
    cost.sum().backward()
    CohortSGD(rbm, rbm.members.vector([0.1])).step()
    assert cost.item() == pytest.approx(-2 * np.log(3 / 4), abs=1e-12)
    assert rbm.W.weight.flatten().tolist() == pytest.approx(
        [np.log(3) + 0.075, -np.log(3) - 0.025], abs=1e-12
    )
    assert rbm.b.item() == pytest.approx(0.05, abs=1e-12)
    assert rbm.c.flatten().tolist() == pytest.approx([0.1, -0.1], abs=1e-12)


@pytest.mark.parametrize("module", ["da", "daic", "rbm", "da-settling"])
def test_fine_tuning_follows_the_negative_log_likelihood(follow, module):
    overrides = [f"model.module={module}", f"model.epochs={EPOCHS}", "model.lr=0.05,0.2"]
    settings, members = cohort("model=stack", *GREEDY, *overrides)
    follow(FineTuning(classifier(settings, members, FEATURES, CLASSES)), descent(plain.stack_cost, "lr"))


@pytest.mark.parametrize("phase", ["pre-training", "fine-tuning"])
def test_updates_that_are_held_back_give_the_same_steps(follow, phase, monkeypatch):
    """Of an epoch's three steps, two are written together, and the last when it ends."""
    for name, value in {"HOLDS_FROM_SIDE": 1, "SIDE_PER_HELD_ROW": 1 / 8, "MOST_HELD_STEPS": 2}.items():
        monkeypatch.setattr(sgd, name, value)
    monkeypatch.setattr(sgd, "HOLDS_IN", torch.float64)
    held, hold = set(), Matrix.hold
    monkeypatch.setattr(Matrix, "hold", lambda matrix, rate: held.add(matrix) or hold(matrix, rate))
    rates = ["model.pretrain_lr=0.05,0.1", "model.lr=0.1"]
    settings, members = cohort("model=sdaic", *GREEDY, f"model.epochs={EPOCHS}", *rates)
    if phase == "fine-tuning":
        follow(FineTuning(classifier(settings, members, FEATURES, CLASSES)), descent(plain.stack_cost, "lr"))
    else:
        follow(
            Pretraining(model_class(settings)(members, FEATURES)),
            descent(plain.autoencoder_cost, "pretrain_lr"),
        )
    assert len(held) == (7 if phase == "fine-tuning" else 2)


@pytest.mark.parametrize("model", ["sda", "sdaic"])
def test_global_fine_tuning_follows_the_pass_up_and_down(follow, model):
    overrides = [f"model.global_epochs={EPOCHS}", "model.global_lr=0.05,0.1"]
    settings, members = cohort(f"model={model}", *GREEDY, *overrides)
    encoder = Encoder(members, FEATURES, model_class(settings))
    follow(GlobalFineTuning(encoder), descent(plain.global_cost, "global_lr"))


@pytest.mark.parametrize(
    "shape",
    [
        "model.depth=3",
        "model.depth=3 model.visible=clamped model.walkbacks=3",
        "model.depth=3 model.unit=two-path",
        "model.depth=1",
        "model.depth=2",
        "model.depth=4 model.walkbacks=5",
    ],
)
def test_the_dgsn_follows_the_hybrid_cost_with_momentum_and_schedules(follow, shape):
    def move(p, examples, settings, epoch, velocity):
        annealed = settings["lambda_schedule"] == "annealed"
        settings["lambda"] = [1, 0.2, 0.04][epoch] if annealed else 0.04
        total, found = gradients(plain.dgsn_cost, p, examples, settings)
        for name, gradient in found.items():
            velocity[name] = 0.9 * velocity[name] + gradient / len(examples)
            p[name] = p[name] - [0.1, 0.08, 0.064][epoch] * velocity[name]
        return total

    schedules = ["model.lambda_schedule=annealed,static", "model.lambda_end=0.04", "model.lr_decay=0.8"]
    noise = ["model.sigma=0,0.1", "model.class_sigma=0.05", "model.init_scale=0.25"]
    settings, members = cohort(
        "model=dgsn", *SMALL, f"model.epochs={EPOCHS}", *schedules, *noise, *shape.split()
    )
    network = classifier(settings, members, FEATURES, CLASSES)
    follow(DGSNTraining(network), move)

    p = {name: torch.from_numpy(value) for name, value in network.weights_of(-1).items()}
    expected = [torch.stack(plain.dgsn_chain(p, x, members.settings[-1])[1]).mean(0) for x in X]
    torch.testing.assert_close(network.scores(X[None])[-1], torch.stack(expected), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "shape",
    [
        "model.corruption=gaussian model.visible=fed-back model.laterals=false",
        "model.corruption=mask model.visible=fed-back model.depth=2",
        "model.corruption=mask model.visible=clamped model.laterals=false",
        "model.laterals=true",
        "model.laterals=true model.unit=two-path model.depth=2",
        "model.corruption=none model.class_layer=rectifier model.centred=false",
    ],
)
def test_dgsn_plus_centres_corrupts_weighs_clips_and_averages(follow, shape):
    averages, clipped = {}, set()

    def move(p, examples, settings, epoch, velocity):
        if not velocity and settings["centred"]:
            p["input_mean"] = p["b.0"] = X.mean(0, keepdim=True)
        settings["lambda"] = [1, 0.2, 0.04][epoch]
        total, found = gradients(plain.dgsn_cost, p, examples, settings)
        found = {name: g / len(examples) for name, g in found.items() if name != "input_mean"}
        length = torch.cat([gradient.flatten() for gradient in found.values()]).norm().item()
        factor = min(1, settings["clip"] / length) if settings["clip"] else 1
        clipped.add((settings["clip"], factor < 1))
        for name, gradient in found.items():
            velocity[name] = 0.9 * velocity[name] + factor * gradient
            p[name] = p[name] - [0.1, 0.08, 0.064][epoch] * velocity[name]
        averages[epoch] = dict(p)  # of the last member, after the epoch's last step
        return total

    schedules = "model.lambda_end=0.04 model.lr=0.1 model.lr_decay=0.8 model.averaging=0.5"
    others = "model.generative_weight=4 model.class_weight=0.7 model.clip=0,50,0.2 model.init_scale=0.25"
    settings, members = cohort(
        "model=dgsn-plus", *SMALL, f"model.epochs={EPOCHS}", *f"{schedules} {others} {shape}".split()
    )
    training = DGSNPlusTraining(classifier(settings, members, FEATURES, CLASSES))
    follow(training, move)
    assert {(0, False), (50, False), (0.2, True)} <= clipped

    training.restore_best()
    # The average moves by 1, 2/3 and 1/2, which leaves the epochs 1/6, 1/3 and 1/2 of it.
    p = {name: averages[0][name] / 6 + averages[1][name] / 3 + averages[2][name] / 2 for name in averages[0]}
    expected = [torch.stack(plain.dgsn_chain(p, x, members.settings[-1])[1]).mean(0) for x in X]
    torch.testing.assert_close(training.model.scores(X[None])[-1], torch.stack(expected), rtol=0, atol=1e-11)
