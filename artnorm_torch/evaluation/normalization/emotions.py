"""Does normalization reverse a real effect? STEM-E2VA's emotions, each against neutral speech of the same sentences."""

import pandas as pd
from scipy import stats

from artnorm_torch.data.corpus import Corpus
from artnorm_torch.data.measures import TractVariables
from artnorm_torch.normalization.space import fit_speaker_space

NEUTRAL = "NE"
SIGNIFICANCE = 0.05


def reversed_effects(corpus: Corpus, method: str) -> dict[str, int]:
    """How many effects are `significant` under kinematic, and how many of those are `reversed` under `method`.

    An effect is one emotion's, in one speaker, on the mean of one coordinate or of lip aperture, by a paired t-test.
    """
    plain = _effects(corpus, "kinematic")
    return {
        "significant": int(plain.abs().sum(axis=None)),
        "reversed": int((plain * _effects(corpus, method) < 0).sum(axis=None)),
    }


def _effects(corpus: Corpus, method: str) -> pd.DataFrame:
    """The sign of each significant effect, or 0, with a row for each speaker and emotion."""
    space = fit_speaker_space(corpus, method)
    rows = {}
    for utterance in corpus:
        track = space[utterance.speaker].apply_to(utterance.track)
        aperture = TractVariables(["UL", "LL"])(track.select(["UL", "LL"]).positions)[:, 0]
        key = utterance.speaker, (utterance.tags or {})["emotion"], utterance.group
        rows[key] = [*track.positions.nanmean(0).flatten().tolist(), float(aperture.nanmean())]
    means = pd.DataFrame(rows).T.rename_axis(["speaker", "emotion", "sentence"])
    changes = (means - means.xs(NEUTRAL, level="emotion")).dropna().drop(NEUTRAL, level="emotion")
    return changes.groupby(["speaker", "emotion"]).agg(_significant_sign)


def _significant_sign(changes: pd.Series) -> int:
    test = stats.ttest_1samp(changes, 0)
    return int(test.pvalue < SIGNIFICANCE) * (1 if test.statistic > 0 else -1)
