"""Statistics over the speaker pairs of a comparison. As in the paper, pairs count as independent."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy import optimize, special

SCORES = {
    "marker_mm": "mean distance for a marker (mm)",
    "error_mm": "error over all markers at once (mm)",
    "judge": "judge (MFCC distance)",
    "movement": "movement (share of target's range)",
    "from_others": "share that comes from other markers",
    "closure_mm": "lip closure, from the target's (mm)",
    "above_palate": "share of frames through the palate",
    "least_movement": "movement of the least-moving marker",
    "articulatory_improvement": "articulatory improvement",
    "acoustic_improvement": "acoustic improvement",
    "speed_r": "speed correlation with source",
}
IMPROVEMENTS = ("articulatory_improvement", "acoustic_improvement")
TESTED = ("marker_mm", "error_mm", "judge", *IMPROVEMENTS)


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """For each method, every score's mean over the pairs, and the half-width `<score>_ci` of its 95% interval."""
    scores = [name for name in SCORES if results[name].notna().any()]
    by_method = results.groupby("method", sort=False)[scores]
    half_widths = by_method.sem() * special.stdtrit(by_method.count() - 1, 0.975)
    summary = by_method.mean().join(half_widths.add_suffix("_ci"))
    return summary[[name for score in scores for name in (score, f"{score}_ci")]].reset_index()


def tukey(results: pd.DataFrame) -> pd.DataFrame:
    """Tukey's honestly significant difference between every two methods, for each tested score."""
    rows = []
    for score in TESTED:
        samples = {
            str(m): s for m, s in results.dropna(subset=score).groupby("method", sort=False)[score] if len(s) > 1
        }
        if len(samples) < 2:
            continue
        freedom = sum(len(sample) - 1 for sample in samples.values())
        pooled_variance = sum(sample.var() * (len(sample) - 1) for sample in samples.values()) / freedom
        critical = _critical_range(len(samples), freedom)
        for (first, one), (second, other) in itertools.combinations(samples.items(), 2):
            difference = one.mean() - other.mean()
            error = np.sqrt(pooled_variance / 2 * (1 / len(one) + 1 / len(other)))
            p = _range_exceeds(abs(difference) / error, len(samples), freedom) if error else math.nan
            rows.append(
                (score, first, second, difference, difference - critical * error, difference + critical * error, p)
            )
    return pd.DataFrame(rows, columns=["score", "first", "second", "difference", "low", "high", "p"])


def _range_exceeds(value: float, means: int, freedom: int) -> float:
    """The chance that the studentized range of so many `means` exceeds `value`.

    scipy's adaptive integration of this took a tenth of a whole comparison. A fixed grid agrees with it to 1e-6.
    """
    logits = np.linspace(-20, 20, 161)  # of the quantiles of the estimated standard deviation
    shares = special.expit(logits)
    deviations = np.sqrt(special.chdtri(freedom, shares) / freedom)
    highest = np.linspace(-8, 8, 81)[:, None]  # of the means
    within = (special.ndtr(highest) - special.ndtr(highest - value * deviations)) ** (means - 1)
    covered = means * np.average(within, 0, np.exp(-(highest[:, 0] ** 2) / 2))
    return float(np.clip(1 - np.average(covered, weights=shares * (1 - shares)), 0, 1))


def _critical_range(means: int, freedom: int) -> float:
    return optimize.brentq(lambda value: _range_exceeds(value, means, freedom) - 0.05, 0, 100)


def sex_anova(results: pd.DataFrame) -> pd.DataFrame | None:
    """The paper's two-way ANOVA (type II) of each improvement on source and target sex, for each method.

    None unless there are two speakers or more of each of two sexes.
    """
    results = results.dropna(subset=["source_sex", "target_sex"])
    if (results.groupby("source_sex")["source"].nunique() >= 2).tolist() != [True, True]:
        return None
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    rows = []
    for score, (method, pairs) in itertools.product(IMPROVEMENTS, results.groupby("method", sort=False)):
        if pairs[score].notna().all():
            table = anova_lm(ols(f"{score} ~ source_sex * target_sex", pairs).fit(), typ=2).drop("Residual")
            rows += [(score, method, effect, row["F"], row["PR(>F)"]) for effect, row in table.iterrows()]
    return pd.DataFrame(rows, columns=["score", "method", "effect", "F", "p"])
