"""The choice among the settings of a cell. It reads validation measures and nothing else."""

from collections.abc import Mapping, Sequence
from math import nan

import pandas as pd

from denoiselab.report.intervals import share_variance
from denoiselab.report.trials import FAILED_TRAINING
from denoiselab.settings.fingerprint import digest
from denoiselab.workspace import Record, table

# A setting has the first of these that one of its trials has.
STATUSES = [
    *("finished", "collapsed", "diverged", "unmeasured"),
    *("running", "queued", "failed", "interrupted", "missing", "deleted"),
]
AUC_ERROR = "valid_rank_error"  # 1 − AUC. Only data with a rare class has it, and it then decides
_SETTING = ["cell", "setting_id"]


def rank(trials: pd.DataFrame, measure: str = "valid_error") -> pd.DataFrame:
    """A row for each setting, best first within each `cell`, with its `status` and its mean `score`.

    A setting competes with the seeds that have finished. One that also has a collapsed or diverged seed
    ranks behind all that have none, since the mean over its other seeds flatters it.
    """
    scored = trials[[*_SETTING, "seed", "trial"]].assign(
        score=_scores(trials, measure),
        loss=trials.get("valid_loss", nan),
        unreliable=trials["status"].isin(FAILED_TRAINING),
    )
    status = trials["status"].mask((trials["status"] == "finished") & scored["score"].isna(), "unmeasured")
    scored["status"] = pd.Categorical(status, STATUSES).codes
    counted = scored["status"] == scored.groupby(_SETTING)["status"].transform("min")
    scored[["score", "loss"]] = scored[["score", "loss"]].where(counted)
    scored = scored.sort_values("trial", ignore_index=True)
    ranking = _sorted_settings(scored.assign(adjusted=scored["score"]))
    unequal = ranking[ranking.groupby("cell")["seeds"].transform("nunique") > 1]
    if len(unequal):
        ranking = _sorted_settings(scored.assign(adjusted=scored["score"] - _seed_effects(scored, unequal)))
    return ranking.assign(status=[STATUSES[code] for code in ranking["status"]])


def best_first(records: Sequence[Record], cells: Mapping[str, str]) -> list[str]:
    """The finished trials of each cell, which `cells` gives by id: by setting, then by seed, best first."""
    if not records:
        return []
    trials = pd.DataFrame(
        {"valid_error": nan, "valid_loss": nan}
        | table.row_of(record)
        | {"cell": cells[record.trial], "setting_id": digest([record.settings | {"seed": 0}, record.code])}
        for record in records
    )
    return list(rank_trials(trials)["trial"])


def rank_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The `cell` and id of each finished trial: by setting, then by seed, best first."""
    seeds = trials.assign(score=_scores(trials, AUC_ERROR), loss=trials.get("valid_loss", nan))
    seeds = seeds[seeds["status"] == "finished"].dropna(subset="score")
    seeds = seeds.sort_values(["score", "loss", "trial"])
    settings = rank(trials, AUC_ERROR)
    if "valid_rows" in seeds:  # only logistic regression and boosting record them
        rows = seeds.groupby(_SETTING)["valid_rows"].sum(min_count=1)
        settings = _baseline_first_if_close(settings.join(rows, on=_SETTING))
    return settings[_SETTING].merge(seeds[[*_SETTING, "trial"]])


def _baseline_first_if_close(settings: pd.DataFrame) -> pd.DataFrame:
    """The best baseline wins, unless the leader is ahead by over one standard error of their difference.

    The best of many settings leads partly by luck, and a baseline still gains from its refit on all rows.
    """
    shares = settings["score"] / 100
    leader, rows = shares.groupby(settings["cell"]).transform("first"), settings["valid_rows"]
    close = (shares - leader) ** 2 <= share_variance(shares, rows) + share_variance(leader, rows)
    is_best_baseline = rows.notna() & (rows.notna().groupby(settings["cell"]).cumsum() == 1)
    return settings.assign(behind=~(close & is_best_baseline)).sort_values(["cell", "behind"], kind="stable")


def _scores(trials: pd.DataFrame, measure: str) -> pd.Series:
    found = trials.reindex(columns=[measure]).iloc[:, 0].astype(float)
    return found.fillna(_scores(trials, "valid_error")) if measure == AUC_ERROR else found


def _sorted_settings(scored: pd.DataFrame) -> pd.DataFrame:
    settings = scored.groupby(_SETTING, as_index=False).agg(
        status=("status", "min"),
        unreliable=("unreliable", "any"),
        adjusted=("adjusted", "mean"),
        score=("score", "mean"),
        loss=("loss", "mean"),
        seeds=("score", "count"),
        trial=("trial", "first"),
    )
    # Six digits, so that equal counts of mistakes tie however their percentages were rounded.
    settings[["adjusted", "loss"]] = settings[["adjusted", "loss"]].map(lambda mean: float(f"{mean:.6g}"))
    return settings.sort_values(["cell", "status", "unreliable", "adjusted", "loss", "trial"])


def _seed_effects(scored: pd.DataFrame, ranking: pd.DataFrame) -> pd.Series:
    """How far each trial's seed lies above the mean, for the best of the cell's settings with most seeds.

    Taking it off sets a setting with fewer seeds against that one on the seeds that they share.
    """
    order = ranking.sort_values(["status", "unreliable", "seeds"], ascending=[True, True, False])
    reference = scored.merge(order.drop_duplicates("cell")[_SETTING]).drop_duplicates(["cell", "seed"])
    reference["effect"] = reference["score"] - reference.groupby("cell")["score"].transform("mean")
    return scored.merge(reference[["cell", "seed", "effect"]], how="left")["effect"].fillna(0)
