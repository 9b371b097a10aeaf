import pytest
import torch

import artnorm_torch as an


@pytest.fixture
def corpus(track):
    utterances = [
        an.Utterance(speaker, f"{group}{take}", track, group=group, tags={"take": take})
        for speaker in ("A", "B")
        for group in "xyz"
        for take in "12"
    ]
    return an.Corpus(utterances, {"A": {"sex": "female"}})


def test_select_takes_fields_and_tags(corpus):
    assert [u.item for u in corpus.select(speaker="B", take=2, group=["x", "z"])] == ["x2", "z2"]
    assert corpus.select(speaker="A").speakers["A"].sex == "F"
    with pytest.raises(ValueError, match="unknown speaker 'C'; the corpus has A, B"):
        corpus.select(speaker="C")


def test_folds_never_split_a_group(corpus):
    assert [(train.groups, test.groups) for train, test in corpus.folds(2)] == [
        (["y"], ["x", "z"]),
        (["x", "z"], ["y"]),
    ]
    with pytest.raises(ValueError, match="4 folds of 3 groups"):
        corpus.folds(4)


def test_malformed_parts_are_refused(track):
    with pytest.raises(ValueError, match="empty"):
        an.Corpus([])
    with pytest.raises(ValueError, match="mono"):
        an.Utterance("A", "x", track, torch.zeros(2, 9), 16000)
    with pytest.raises(ValueError, match="sample_rate"):
        an.Utterance("A", "x", track, torch.zeros(9))
    with pytest.raises(ValueError, match="sex is F, M"):
        an.Corpus([an.Utterance("A", "x", track)], {"A": {"sex": "2"}})
