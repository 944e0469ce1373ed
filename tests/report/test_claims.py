from math import inf

import numpy as np
import pytest
import yaml
from scipy import stats

from denoiselab.report import intervals
from denoiselab.report.claims import papers
from denoiselab.report.comparisons import Comparison
from denoiselab.report.sheets import sheet
from denoiselab.report.verdicts import verdict
from denoiselab.settings.shipped import SWEEPS


@pytest.mark.parametrize(("error", "printed"), [(3.03, 0.15), (11.11, 0.28), (55.18, 0.44)])
def test_an_errors_interval_is_the_one_that_the_benchmark_prints(error, printed):
    assert round(intervals.error_half_width(error, 50_000), 2) == printed


def test_no_mistake_on_a_few_rows_is_no_certainty():
    assert intervals.error_half_width(0, 27) == pytest.approx(100 * 1.96**2 / (27 + 1.96**2), abs=1e-3)


def test_with_one_seed_a_difference_has_the_paired_t_interval():
    first, second = np.random.default_rng(0).random((2, 1, 300)) < 0.8
    expected = stats.ttest_rel(100.0 * ~first[0], 100.0 * ~second[0]).confidence_interval()
    assert intervals.paired_difference(first, second).interval() == pytest.approx(tuple(expected))


def test_seeds_add_their_variance_to_that_of_the_rows():
    # Errors of 50 % and 0 % against 0 %. Gaps by row: 50, 50, 0, 0, whose mean has variance 2500 / 12.
    # The mean of the two seeds has variance 1250 / 2.
    found = intervals.paired_difference(np.array([[0, 0, 1, 1], [1, 1, 1, 1]]), np.ones((1, 4)))
    assert (found.value, found.standard_error**2) == pytest.approx((25, 2500 / 12 + 625))
    assert found.freedom == pytest.approx(12 / 7)  # 4² / (1² / 3 + 3² / 1)


def test_intervals_cover_the_truth_when_seeds_differ_a_lot():
    random = np.random.default_rng(0)

    def seeds():
        return random.random((3, 2000)) > random.normal(0.2, 0.03, (3, 1))

    found = [intervals.paired_difference(seeds(), seeds()).interval() for _ in range(400)]
    assert np.mean([low < 0 < high for low, high in found]) > 0.93


@pytest.mark.parametrize("count", [0, 37, 100])
def test_a_share_has_wilsons_interval(count):
    expected = stats.binomtest(count, 100).proportion_ci(method="wilson")
    assert intervals.Share(count / 100, 100).interval() == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize(
    ("claimed", "effect", "among", "expected"),
    [
        ((-inf, 0), -2.0, 1, "holds"),
        ((-inf, 0), -2.0, 10, "holds"),
        ((-inf, 0), -1.9, 1, "undecided"),
        ((-inf, 0), 2.0, 1, "does not hold"),
        ((-inf, 0), 2.8, 10, "undecided"),  # the normal quantile for 0.5 % on two sides is 2.807
        ((-inf, 0), 2.9, 10, "does not hold"),
        ((-3, 3), 1.0, 1, "holds"),
        ((-1, 1), 0.0, 1, "undecided"),  # no difference seen is no proof of none
        ((-1, 1), -3.0, 1, "does not hold"),
    ],
)
def test_the_verdict_follows_the_interval(claimed, effect, among, expected):
    assert verdict(Comparison("", "test_error", claimed, intervals.Mean(effect, 1)), among) == expected


def depths(made, errors, **fields):
    trials = [
        made.trial("sdaic", "mnist-rot", depth=depth, test=error, status="finished" if error else "missing")
        for depth, error in enumerate(errors, 1)
    ]
    made.launch(trials, "daic-depth", **fields)
    return made.judgement("depth-helps")


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ((12, 10, 8), "holds"),
        ((12, 10, 9.9), "undecided"),
        ((12, 10, 14), "does not hold"),
        ((12, 10, None), "undecided"),
        ((12, 10), "undecided"),
        ((10, 12), "does not hold"),
        ((12, None, None), "not run"),
    ],
)
def test_a_claim_holds_only_when_all_its_comparisons_were_made_and_hold(made, errors, expected):
    assert depths(made, errors).verdict == expected


def test_a_cell_that_waits_for_trials_is_not_judged(made):
    trials = [made.trial("sdaic", "mnist-rot", depth=depth, test=20 - 4 * depth) for depth in (1, 2, 3)]
    made.launch([*trials, made.trial("sdaic", "mnist-rot", depth=2, lr=1, status="missing")], "daic-depth")
    assert made.judgement("depth-helps").verdict == "not run"


def test_a_reduced_run_says_so_and_gives_way_to_a_full_one(made):
    assert depths(made, (12, 10, 8), scale="reduced", launch="laptop").caveats == ["reduced size", "one seed"]
    assert depths(made, (12, 10, 8)).caveats == ["one seed"]


def test_a_filtered_launch_cannot_confirm_a_claim_about_three_sets(made):
    trials = [
        made.trial("dgsn", "mnist-basic", sigma=sigma, test=test) for sigma, test in [(0.0, 9), (0.1, 2)]
    ]
    made.launch(trials, "dgsn-noise", filters=["data=mnist-basic"])
    judgement = made.judgement("noise-of-a-tenth-is-best")
    assert (judgement.verdict, judgement.verdicts) == ("undecided", ["holds", "not run", "not run"])


def test_two_folds_cannot_confirm_a_claim_about_five(made):
    sets = ["mnist-rot", "ocr-letters/1", "ocr-letters/2"]
    made.launch(
        [made.trial(model, data, depth=6) for model in ("dbn", "sda") for data in sets], "daic-table1"
    )
    judgement = made.judgement("dbn-6-equals-sda-6")
    assert (judgement.verdict, judgement.verdicts) == ("undecided", ["holds", "holds"])


def test_a_rival_that_saw_fewer_training_rows_is_named(made):
    svm = made.trial("svm-rbf", "mnist-rot", settings={"data.train_rows": 3000})
    made.launch([svm, made.trial("sdaic", "mnist-rot")], "daic-table1")
    judgement = made.judgement("sdaic-is-best")
    assert "one had only 3,000 of the training rows" in judgement.comparisons[0].basis
    assert "unequal training rows" in judgement.caveats


def test_a_limit_above_a_sets_size_is_no_subset(made):
    svm = made.trial("svm-rbf", "rectangles", settings={"data.train_rows": 3000})  # it has 1,000
    made.launch([svm, made.trial("dgsn", "rectangles", sigma=0.1)], "dgsn-table1")
    assert "unequal training rows" not in made.judgement("dgsn-is-best").caveats
    assert "s" not in sheet(made.exhibit("table1")).legend


def test_correlations_are_compared_over_the_widths_that_were_run(made):
    values = {"da": [0.05, 0.04, 0.03], "daic": [0.03, 0.025, 0.02]}
    trials = [
        made.trial("probe", "mnist-rot", module=module, width=width, measures=measures)
        for module, correlations in values.items()
        for width, value in zip((7, 8, 9), correlations)
        for measures in [{"valid_correlation": value, "test_correlation": value}]
    ]
    made.launch(trials, "daic-probe")
    (comparison,) = made.judgement("codes-are-less-correlated").comparisons
    expected = stats.ttest_rel(values["daic"], values["da"]).confidence_interval()
    assert comparison.effect.interval() == pytest.approx(tuple(expected))


def test_the_lateral_weights_are_judged_against_their_bounds(made):
    measures = {"v_units": 200, "v_diagonal_positive": 1, "v_diagonal_dominant": 0.2}
    measures |= {"linked_positive_similarity": 0.3, "linked_positive_similarity_se": 0.2}
    measures |= {"linked_all_similarity": 0.1}
    made.launch([made.trial("probe", "ocr-letters/1", module="daic", measures=measures)], "daic-filters")
    assert made.judgement("diagonal-is-positive").verdict == "holds"
    assert made.judgement("diagonal-dominates").verdict == "does not hold"
    assert made.judgement("positive-links-join-similar-filters").verdict == "undecided"
    assert made.judgement("negative-links-exclude").verdict == "not run"


def test_every_claim_names_a_table_or_figure_of_its_sweep():
    for claim in (claim for paper in papers() for claim in paper.claims.values()):
        sweep = yaml.safe_load((SWEEPS / f"{claim.sweep}.yaml").read_bytes())
        assert claim.shown_in in sweep.get("tables", {}) | sweep.get("figures", {})
