from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from denoiselab.report import intervals
from denoiselab.report.intervals import Uncertainty
from denoiselab.report.sections import Report
from denoiselab.report.trials import rows
from denoiselab.settings.shipped import RESULTS
from denoiselab.workspace.bundles import read_bundle


@pytest.mark.parametrize(("error", "printed"), [(3.03, 0.15), (11.11, 0.28), (55.18, 0.44)])
def test_an_errors_interval_is_the_one_that_the_benchmark_prints(error, printed):
    assert round(intervals.error_half_width(error, 50_000), 2) == printed


@pytest.mark.parametrize("mistakes", [0, 3, 27])
def test_with_few_mistakes_it_reaches_the_farther_end_of_wilsons(mistakes):
    ends = stats.binomtest(mistakes, 27).proportion_ci(method="wilson")
    expected = 100 * max(abs(end - mistakes / 27) for end in ends)
    assert intervals.error_half_width(100 * mistakes / 27, 27) == pytest.approx(expected, abs=1e-3)


def difference(made, first=0, second=1):
    report = made.report()
    cells = report.views[0].shown
    uncertainty = Uncertainty(made.results, report.trials, report.trials["setting_id"])
    return uncertainty.difference(cells[first], cells[second], "test_error")


def test_two_svms_differ_by_the_paired_t_interval(made):
    made.launch([made.trial("svm-rbf", test=12), made.trial("svm-poly", test=15)])
    wrong = [100.0 * (np.arange(1000) < count) for count in (120, 150)]
    assert difference(made).interval() == pytest.approx(tuple(stats.ttest_rel(*wrong).confidence_interval()))


def test_without_per_row_results_the_interval_is_unpaired(made):
    made.launch([made.trial("svm-rbf", test=40), made.trial("svm-poly", test=50)])
    made.files.clear()
    half = 1.96 * np.sqrt((40 * 60 + 50 * 50) / 1000)
    assert difference(made).interval() == pytest.approx((-10 - half, -10 + half), abs=0.02)


def test_a_cell_with_five_seeds_adds_the_variance_of_their_mean(made):
    made.launch([made.trial("svm-rbf"), *made.seeds(errors=[8, 9, 10, 11, 12])])
    assert difference(made).parts[1] == (pytest.approx(2.5 / 5), 4, "its own seeds")


def test_a_cell_with_one_seed_borrows_from_like_cells_and_says_which(made):
    others = [made.seeds("sda", data, errors=[49, 50, 51]) for data in ("mnist", "mnist-basic")]
    unlike = made.seeds("dgsn", "mnist", errors=[10, 30, 50])
    made.launch([made.trial("svm-rbf"), made.trial("sda", test=10), *others[0], *others[1], *unlike])
    # A variance of 1 at 50 % is one of 10 x 90 / (50 x 50) at 10 %.
    assert difference(made).parts[1] == (pytest.approx(0.36), 4, "seeds of SDA-3 on all sets")


def test_with_no_second_seed_anywhere_there_is_no_interval(made):
    made.launch([made.trial("dbn", test=1), made.trial("sda", test=50)])
    assert difference(made).interval() == (-np.inf, np.inf)


def test_at_most_a_tenth_of_our_pairs_of_seeds_are_called_different():
    """Each seed is taken as a cell by itself, and its own setting is kept out of the pooled variation."""
    results = read_bundle(RESULTS)
    trials = Report(results).trials.drop_duplicates("trial")
    trials = trials[
        (trials["status"] == "finished") & trials["trial"].map(lambda id: bool(results.files(id)))
    ]
    different = []
    for setting, seeds in trials[trials.duplicated("setting_id", keep=False)].groupby("setting_id"):
        uncertainty = Uncertainty(results, trials, set(trials["setting_id"]) - {setting})
        cells = [trial | {"trials": [trial["trial"]], "seeds": 1} for trial in rows(seeds)]
        for first, second in combinations(cells, 2):
            low, high = uncertainty.difference(first, second, "test_error").interval()
            different.append(not low <= 0 <= high)
    print(f"{sum(different)} of {len(different)} pairs")
    assert len(different) >= 30
    assert np.mean(different) <= 0.1


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.05), (2, 0.85, 1)])
def test_a_simulated_effect_is_found_and_none_is_found_without_one(made, effect, least, most):
    """Three seeds a side, whose errors have a standard deviation of 0.5 points, on each of 60 data sets."""
    random, trials = np.random.default_rng(0), []
    for data in range(60):
        for model, mean in (("dbn", 10), ("sda", 10 + effect)):
            errors = random.normal(mean, 0.5, 3).round(1)
            trials += made.seeds(model, f"set{data:02}", source="file", errors=errors)
    made.launch(trials, tables={"best": {}})
    report = made.report()
    uncertainty, cells = (
        Uncertainty(made.results, report.trials, report.trials["setting_id"]),
        report.views[0].shown,
    )
    found = [uncertainty.difference(*pair, "test_error").interval() for pair in zip(cells[::2], cells[1::2])]
    share = np.mean([not low <= 0 <= high for low, high in found])
    print(f"effect {effect}: {share:.2f}")
    assert least <= share <= most
