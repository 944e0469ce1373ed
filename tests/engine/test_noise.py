import pytest
import torch
from builders import trial
from scipy import stats

from denoiselab.cohort import Members, Noise, NoiseSource
from denoiselab.training.build import members_of, model_class


def source(kind, units, seeds=(0,), phase="train", device="cpu"):
    noise = NoiseSource(Members([{}] * len(seeds), seeds, phase), torch.zeros(1, 1, 1, device=device))
    getattr(noise.rehearsal, kind)(units)
    return noise


@pytest.mark.parametrize(("kind", "law"), [("gaussian", "norm"), ("uniform", "uniform")])
def test_noise_has_its_distribution(kind, law, device):
    (drawn,) = source(kind, 100, device=device).draw((0,), 10, 20)
    assert stats.kstest(drawn.flatten().cpu(), law).pvalue > 0.001


def test_noise_in_bf16_is_gaussian_and_independent(device):
    noise = NoiseSource(Members([{}] * 2, [0, 1]), torch.zeros(1, 1, 1, dtype=torch.bfloat16, device=device))
    noise.rehearsal.gaussian(999)
    first, second = noise.draw((0,), 3, 67)[0].transpose(0, 1).flatten(1).double().cpu()
    assert stats.kstest(first, "norm").statistic < 0.005
    assert stats.describe(first)[2:] == pytest.approx((0, 1, 0, 0), abs=0.03)
    assert abs(stats.pearsonr(first, second)[0]) < 0.01 > abs(stats.pearsonr(first[1:], first[:-1])[0])


def test_all_permutations_are_equally_likely(device):
    (drawn,) = source("permutation", 4, device=device).draw((0,), 100, 100)
    found, counts = drawn.flatten(0, 2).cpu().unique(dim=0, return_counts=True)
    assert found.sort().values.tolist() == [[0, 1, 2, 3]] * 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_noise_is_drawn_once_for_each_seed_and_depends_on_seed_phase_and_key_alone():
    (together,) = source("gaussian", 5, seeds=(7, 3, 7)).draw((1, 2), 2, 3)
    (alone,) = source("gaussian", 5, seeds=(3,)).draw((1, 2), 2, 3)
    assert together.shape == (2, 2, 3, 5)
    assert torch.equal(together[:, 1:], alone)
    assert not torch.equal(source("gaussian", 5, seeds=(3,)).draw((2, 1), 2, 3)[0], alone)
    assert not torch.equal(source("gaussian", 5, seeds=(3,), phase="global").draw((1, 2), 2, 3)[0], alone)


def test_exact_masking_zeroes_the_rounded_share_of_each_row():
    settings = [trial("model=sda", "model.width=2", f"model.alpha={alpha}").model for alpha in (0, 0.1, 0.25)]
    module = model_class(settings[0])(members_of(settings, [0, 0, 0]), 784)
    (drawn,) = source("permutation", 784).draw((0,), 1, 50)
    corrupted = module.corrupt(torch.ones(1, 50, 784, dtype=torch.bfloat16), Noise({"permutation": drawn[0]}))
    assert (corrupted == 0).sum(2).tolist() == [[0] * 50, [78] * 50, [196] * 50]
