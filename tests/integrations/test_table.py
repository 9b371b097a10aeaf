from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import artnorm_torch as an
from artnorm_torch.data.corpus import Label
from artnorm_torch.integrations import table as tables

TIMES = 0.5 + torch.arange(20) / 100
TIERS = {"phones": [Label(0.5, 0.56, "a"), Label(0.56, 0.61, "NA")], "words": [Label(0.4, 0.65, "=an")]}


@pytest.fixture
def corpus():
    """The tip moves forward at 100 mm/s, 4 mm under a level palate, and the lips are 15 mm apart."""
    tip = torch.stack([100 * TIMES - 80, torch.full((20,), 6.0)], 1)
    positions = torch.stack([torch.tensor([9.0, 5]).expand(20, 2), torch.tensor([9.0, -10]).expand(20, 2), tip], 1)
    track = an.Track(positions, ["UL", "LL", "TT"], 100, 0.5)
    first = an.Utterance("007", "an", track, labels=TIERS["phones"], tiers=TIERS, tags={"pace": "slow"})
    second = an.Utterance("007", "an", track.select(["TT"]))
    return an.Corpus([first, second], {"007": {"sex": "F", "palate": torch.tensor([[0.0, 10], [-60, 10]])}})


def test_a_row_for_each_frame(corpus):
    table = an.to_table(corpus)
    assert list(table)[:9] == ["speaker", "sex", "item", "group", "utterance", "pace", "time_s", "phones", "words"]
    assert table.iloc[6, :9].tolist() == ["007", "F", "an", "an", "007/an", "slow", pytest.approx(0.56), "NA", "=an"]
    assert table["phones"].notna().sum() == 11
    assert table["utterance"].unique().tolist() == ["007/an", "007/an~2"]
    expected = {"TT_x_mm": -24, "TT_speed_mm_s": 100, "LA_mm": 15, "LP_mm": 9, "TT_distance_mm": 4, "TT_place_mm": 24}
    assert table.loc[6, list(expected)].to_dict() == pytest.approx(expected, rel=1e-4)
    assert table["LA_mm"].isna().tolist() == [False] * 20 + [True] * 20


def test_a_row_for_each_label_and_one_for_an_utterance_without(corpus):
    table = an.to_table(corpus, by="label")
    assert table["label"].fillna("").tolist() == ["a", "NA", ""]
    np.testing.assert_allclose(table["TT_x_mm"], [-27, -21.5, -20.5], atol=1e-3)
    np.testing.assert_allclose(table["TT_x_mean_mm"], [-27.5, -22, -20.5], atol=1e-3)
    assert an.to_table(corpus, by="label", tier="word")["label"][0] == "=an"
    with pytest.raises(an.InputError, match="no tier 'syllable'; it has phones, words"):
        an.to_table(corpus, by="label", tier="syllable")


def test_pieces_join_up_and_a_gap_or_mistrack_shows(corpus, monkeypatch):
    positions = corpus[0].track.positions.clone()
    positions[7, 2], positions[12, 0] = torch.nan, 300
    corpus = an.Corpus([replace(corpus[0], track=replace(corpus[0].track, positions=positions))], corpus.speakers)
    whole = an.to_table(corpus)
    np.testing.assert_allclose(whole["TT_speed_mm_s"][6:9], [100, np.nan, 100], rtol=1e-3)
    assert whole["mistracks"].to_numpy().nonzero()[0].tolist() == [12]
    monkeypatch.setattr(tables, "ROWS_AT_ONCE", 7)
    assert [len(piece) for piece in tables.table_pieces(corpus)] == [7, 7, 6]
    pd.testing.assert_frame_equal(an.to_table(corpus), whole)


def test_raw_values_stand_beside_normalized_ones_and_nobody_gets_anothers_map(simulated):
    corpus = simulated.select(item="s001", speaker=["F1", "M1", "F2"])
    normalizer = an.fit_normalizer(corpus, "F1", "M1")
    table = an.to_table(corpus, normalizer).set_index("speaker")
    assert list(table).index("T1_x_raw_mm") == list(table).index("T1_x_mm") + 1
    np.testing.assert_array_equal(table.loc["F1", "T1_y_mm"], normalizer.apply_to(corpus[0].track).positions[:, 2, 1])
    np.testing.assert_array_equal(table.loc["F1", "T1_y_raw_mm"], corpus[0].track.positions[:, 2, 1])
    np.testing.assert_array_equal(table.loc["M1", "T1_distance_mm"], table.loc["M1", "T1_distance_raw_mm"])
    assert table.loc["F2", "LA_mm"].isna().all()
    assert table.loc["F2", "LA_raw_mm"].notna().all()
    with pytest.raises(an.InputError, match="is for F1, not F2"):
        an.to_table(corpus.select(speaker="F2"), normalizer)
