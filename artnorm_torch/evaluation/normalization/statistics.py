"""Statistics over the speaker pairs of a comparison. As in the paper, pairs count as independent."""

import itertools

import pandas as pd
from scipy import stats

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
    half_widths = by_method.sem() * stats.t.ppf(0.975, by_method.count() - 1)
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
        test = stats.tukey_hsd(*samples.values())
        interval = test.confidence_interval()
        for (i, first), (j, second) in itertools.combinations(enumerate(samples), 2):
            rows.append((score, first, second, *(m[i, j] for m in (test.statistic, *interval, test.pvalue))))
    return pd.DataFrame(rows, columns=["score", "first", "second", "difference", "low", "high", "p"])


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
