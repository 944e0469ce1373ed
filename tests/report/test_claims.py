from math import inf

import pytest
import yaml
from report.made import read_csv
from scipy import stats

from denoiselab.report.declarations import read_papers
from denoiselab.report.intervals import Estimate, Variance
from denoiselab.report.verdicts import Comparison
from denoiselab.settings.shipped import CONF, SWEEPS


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
    estimate = Estimate(effect, [Variance(1, inf, "")])
    assert Comparison("", "", "test_error", claimed, estimate).outcome(among) == expected


def steady(made, *args, error, **other):
    return made.seeds(*args, errors=[error - 0.1, error, error + 0.1], **other)


def depths(made, errors, **other):
    for depth, error in enumerate(errors, 1):
        if error:
            made.launch(steady(made, "sdaic", "mnist-rot", depth=depth, error=error, **other), "daic-depth")
    return made.judgement("depth-helps")


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ((12, 10, 8), "holds"),
        ((12, 10, 9.9), "undecided"),
        ((12, 10, 14), "does not hold"),
        ((12, 10), "partly run"),
        ((10, 12), "does not hold"),
        ((12,), "not run"),
    ],
)
def test_a_claim_holds_only_when_all_its_comparisons_were_made_and_hold(made, errors, expected):
    assert depths(made, errors).verdict == expected


@pytest.mark.parametrize(
    ("errors", "meanwhile", "final"),
    [((12, 10, 8), "partly run", "holds"), ((12, 10, 14), "undecided", "does not hold")],
)
def test_a_verdict_waits_for_the_trials_that_may_change_a_winner(made, errors, meanwhile, final):
    other_rate = made.trial("sdaic", "mnist-rot", depth=3, lr=0.1, status="missing")
    made.launch([other_rate], "daic-depth", changes=["model.lr=0.1"])
    judgement = depths(made, errors)
    assert judgement.verdict == meanwhile
    assert "trials still to run" in judgement.summary

    made.results.deleted.add(other_rate.id)
    assert made.judgement("depth-helps").verdict == final


def test_a_verdict_waits_for_the_later_rounds_of_a_search(made):
    depths(made, (12, 10))
    drawn = steady(made, "sdaic", "mnist-rot", depth=3, error=8)
    for undrawn, expected in [(24, "partly run"), (0, "holds")]:
        made.launch(drawn, "daic-depth", undrawn=undrawn)
        assert made.judgement("depth-helps").verdict == expected


@pytest.mark.parametrize(("errors", "side"), [((30, 20, 10), "for"), ((10, 20, 30), "against")])
def test_reduced_runs_only_lean_and_give_way_to_full_ones(made, errors, side):
    judgement = depths(made, errors, width=256)
    assert judgement.verdict == "not run at full size"
    assert f"Reduced runs lean {side} it." in judgement.summary
    assert depths(made, (12, 10, 8), width=1000).verdict == "holds"


@pytest.mark.parametrize(
    "unlike",
    [{"width": 256}, {"source": "rebuilt"}, {"code": "older"}, {"status": "collapsed"}],
    ids=lambda unlike: next(iter(unlike)),
)
def test_cells_of_another_size_data_or_revision_and_collapsed_ones_are_no_evidence(made, unlike):
    depths(made, (10,))
    assert depths(made, (None, 40), **unlike).verdict == "not run"


def test_one_seed_gives_no_verdict_until_something_says_how_runs_vary(made):
    trials = [made.trial("sdaic", "mnist-rot", depth=depth, test=40 - 10 * depth) for depth in (1, 2, 3)]
    made.launch(trials, "daic-depth")
    assert made.judgement("depth-helps").verdict == "undecided"
    made.launch(steady(made, "sda", error=10))
    judgement = made.judgement("depth-helps")
    assert judgement.verdict == "holds"
    assert "seeds of all networks of this size" in judgement.comparisons[0].basis


def test_a_claim_says_where_it_holds_where_it_fails_and_what_has_not_run(made):
    def run(data, best):
        for walkbacks in range(6, 11):
            error = 5 if walkbacks == best else 9
            made.launch(steady(made, "dgsn", data, walkbacks=walkbacks, error=error), "dgsn-walkback")
        return made.judgement("more-walkbacks-do-not-help")

    assert run("mnist-basic", best=6).verdict == "holds in part"
    judgement = run("mnist-rot", best=8)
    assert judgement.verdict == "mixed"
    assert judgement.summary.startswith(
        "Holds on 1 of 3 sets: mnist-basic. Does not hold on 1 of 3 sets: mnist-rot."
        " Not run on 1 of 3 sets: mnist-back-image."
    )


def test_pooled_folds_take_their_interval_from_the_folds(made):
    errors = {"dbn": [10, 11, 9, 10, 12], "sda": [10.2, 10.8, 9.1, 10, 12.1]}
    trials = [
        made.trial(model, f"ocr-letters/{fold}", depth=6, test=error)
        for model in errors
        for fold, error in enumerate(errors[model], 1)
    ]
    made.launch(trials, "daic-table1")
    pooled = made.judgement("dbn-6-equals-sda-6").comparisons[-1]
    assert pooled.effect.interval() == pytest.approx(
        tuple(stats.ttest_rel(*errors.values()).confidence_interval())
    )
    assert pooled.outcome() == "holds"
    made.launch([made.trial("dbn", "ocr-letters/5", depth=6, lr=0.1, status="missing")], "daic-table1")
    assert made.judgement("dbn-6-equals-sda-6").comparisons[-1].outcome() == "partly run"


def probes(made, widths):
    values = {"da": [0.05, 0.04, 0.03], "daic": [0.03, 0.025, 0.02]}
    for module, correlations in values.items():
        for width, value in zip(widths, correlations):
            measures = {"valid_correlation": value, "test_correlation": value}
            trial = made.trial("probe", "mnist-rot", module=module, width=width, measures=measures)
            made.launch([trial], "daic-probe")
    return made.judgement("codes-are-less-correlated"), values


def test_a_comparison_across_widths_waits_for_a_width_that_is_still_to_run(made):
    assert probes(made, (500, 1000, 2000))[0].verdict == "holds"
    made.launch(
        [
            made.trial("probe", "mnist-rot", module=module, width=1500, status="missing")
            for module in ("da", "daic")
        ],
        "daic-probe",
    )
    assert made.judgement("codes-are-less-correlated").verdict == "partly run"


def test_correlations_are_compared_over_the_papers_widths_that_were_run(made):
    assert probes(made, (64, 128, 256))[0].verdict == "not run at full size"
    judgement, values = probes(made, (500, 1000, 2000))
    expected = stats.ttest_rel(values["daic"], values["da"]).confidence_interval()
    assert judgement.comparisons[0].effect.interval() == pytest.approx(tuple(expected))


def test_the_lateral_weights_are_judged_against_their_bounds(made):
    measures = {"v_live_units": 200, "v_live_diagonal_positive": 1, "v_live_diagonal_dominant": 0.2}
    measures |= {"linked_positive_similarity": 0.3, "linked_positive_similarity_se": 0.2}
    measures |= {"linked_live_similarity": 0.1}
    seeds = made.seeds("probe", "ocr-letters/1", module="daic", measures=measures, errors=[5, 5])
    made.launch(seeds, "daic-filters")
    assert made.judgement("diagonal-is-positive").verdict == "holds"
    assert made.judgement("diagonal-dominates").verdict == "does not hold"
    assert made.judgement("positive-links-join-similar-filters").verdict == "undecided"
    assert made.judgement("negative-links-exclude").verdict == "not run"


def test_a_users_claim_cannot_hold_for_want_of_a_rival(made):
    contrast = {"of": {"network": "SDA-3"}, "than": {"network": ["DBN-3", "DBN-4"]}}
    claims = {"mine": {"says": "SDA wins.", "sweep": "mine", "contrasts": [contrast]}}
    trials = steady(made, "sda", error=5) + steady(made, "dbn", error=20)
    made.launch(trials, claims=[{"name": "Mine", "claims": claims}])
    assert made.judgement("mine").outcomes == ["holds", "not run"]
    assert made.judgement("mine").verdict == "partly run"


def test_every_claim_names_a_table_or_figure_of_its_sweep():
    for claim in (claim for paper in read_papers(CONF) for claim in paper.claims.values()):
        sweep = yaml.safe_load((SWEEPS / f"{claim.sweep}.yaml").read_bytes())
        assert claim.shown_in in sweep.get("tables", {}) | sweep.get("figures", {})


SWEEP = """
grids:
  - {model: svm-rbf, data: digits, model.gamma: [0.1, 2]}
tables:
  kernels: {columns: model.gamma}
claims:
  wide-kernels-win:
    says: A wide kernel beats a narrow one.
    contrasts: [{of: {model.gamma: 0.1}}]
"""
CLAIMS = """
name: Our lab
claims:
  nearly-perfect:
    says: The wide kernel's error is below 0.01 %.
    sweep: widths
    shown_in: kernels
    bounds: [{of: {model.gamma: 0.1}, measure: test_error, is: lower, than: 0.01}]
"""


def test_one_file_adds_a_table_and_claims_come_from_it_and_from_the_config_folder(cli, workspace, tmp_path):
    (tmp_path / "widths.yaml").write_text(SWEEP)
    (tmp_path / "conf/claims").mkdir(parents=True)
    (tmp_path / "conf/claims/lab.yaml").write_text(CLAIMS)
    done = cli("sweep", tmp_path / "widths.yaml", "--config-dir", tmp_path / "conf", "tracking=none")
    assert done.code == 0, done.err
    assert [row["model.gamma"] for row in read_csv(workspace / "report/tables/widths/kernels.csv")] == [
        "0.1",
        "2",
    ]
    verdicts = {row["claim"]: row["verdict"] for row in read_csv(workspace / "report/claims.csv")}
    assert (verdicts["wide-kernels-win"], verdicts["nearly-perfect"]) == ("holds", "does not hold")
    assert "A wide kernel beats a narrow one." in (workspace / "report/index.html").read_text()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (("contrasts", "contrast"), "there is no setting"),
        (("    contrasts", "    shown_in: kernel\n    contrasts"), "Did you mean kernels?"),
    ],
)
def test_a_wrong_claim_is_refused_before_training(cli, workspace, tmp_path, mistake, cause):
    (tmp_path / "widths.yaml").write_text(SWEEP.replace(*mistake))
    assert cause in cli("sweep", tmp_path / "widths.yaml").err
    assert not workspace.exists()
