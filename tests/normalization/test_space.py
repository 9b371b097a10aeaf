from itertools import pairwise

import pytest
import torch

import artnorm_torch as an

distance = an.ArticulatoryLoss()


@pytest.fixture(scope="module")
def corpus(simulated):
    return simulated.select(group=simulated.groups[:6])


@pytest.fixture(scope="module")
def space(corpus):
    return an.fit_speaker_space(corpus, "joint")


def vowel_postures(corpus, space, speaker):
    """A speaker's mean position in the middle of each vowel, in the common space, from the labels that no fit sees."""
    frames = {vowel: [] for vowel in "aeiou"}
    for utterance in corpus.select(speaker=speaker):
        track = space[speaker].apply_to(utterance.track)
        for start, end, phone in utterance.labels:
            frames.get(phone, []).append(track.at(torch.tensor([(start + end) / 2])))
    return torch.stack([torch.cat(middles).mean(0) for middles in frames.values()])


def total_variance(corpus, speaker, transform=lambda p: p):
    return transform(torch.cat([u.track.positions for u in corpus.select(speaker=speaker)])).var(0).sum().item()


@pytest.mark.parametrize(("method", "tolerance"), [("joint", 1.5), ("kinematic", 4), ("anatomical", 3), ("zscore", 3)])
def test_speakers_meet_on_unseen_text_and_keep_the_mean_range(simulated, corpus, method, tolerance):
    space = an.fit_speaker_space(corpus, method)
    unseen = simulated.select(group=simulated.groups[6:])
    postures = torch.stack([vowel_postures(unseen, space, speaker) for speaker in space.speakers])
    assert distance(postures, postures.mean(0)) < tolerance
    mean_variance = sum(total_variance(unseen, speaker) for speaker in space.speakers) / 4
    for speaker in space.speakers:
        assert (total_variance(unseen, speaker, space[speaker]) / mean_variance) ** 0.5 == pytest.approx(1, abs=0.07)


def test_neither_order_nor_names_favour_a_speaker(corpus, space, edited):
    other = an.fit_speaker_space(edited(an.Corpus(corpus.entries[::-1]), speaker=lambda u: u.speaker[::-1]), "joint")
    for utterance in corpus.select(item="s001"):
        positions = utterance.track.positions
        assert distance(space[utterance.speaker](positions), other[utterance.speaker[::-1]](positions)) < 0.1


def test_a_speaker_may_lack_a_marker_in_a_mixed_batch(corpus, space, edited, device):
    fewer = ["T4", "UL", "T1", "T2", "LL"]
    partial = an.fit_speaker_space(edited(corpus, "M1", track=lambda t: t.select(fewer)), "joint", device=device)
    speakers = ["M1", "F1", "M1"]
    batch = torch.stack([corpus.select(speaker=name)[row].track.positions[:90] for row, name in enumerate(speakers)])
    output = partial(batch.to(device).requires_grad_(), speakers)
    assert partial["M1"].markers == tuple(fewer)
    assert output[2].isnan().all(0).all(-1).tolist() == [name not in fewer for name in partial.markers]
    torch.testing.assert_close(output[1], partial["F1"](batch[1].to(device)))
    difference = output.cpu() - space(batch, speakers)  # the mean posture is another, but not the movement
    assert distance(difference, difference.nanmean((0, 1))) < 1
    assert distance(partial.inverse(output, speakers).cpu(), batch) < 1e-3
    output.nansum().backward()
    assert partial["M1"].transform.matrix.grad.abs().sum() > 0


@pytest.mark.parametrize(("audio", "pairing"), [(True, "acoustic neighbours"), (False, "mean and range alone")])
def test_a_speaker_may_share_no_item(simulated, edited, audio, pairing):
    apart = an.Corpus(u for u in simulated if (u.speaker == "F2") == (u.item > "s006"))
    space = an.fit_speaker_space(apart if audio else edited(apart, waveform=None))
    assert pairing in space["F2"].summary["pairing"]
    assert distance(vowel_postures(simulated, space, "F2"), vowel_postures(simulated, space, "F1")) < 5


def test_a_newcomer_joins_a_saved_space_and_moves_nobody(corpus, tmp_path):
    an.save(an.fit_speaker_space(corpus.select(speaker=["F1", "M1", "F2"]), "joint"), tmp_path / "space")
    space = an.load(tmp_path / "space")
    before = vowel_postures(corpus, space, "F1")
    space.add(corpus, "M2")
    assert torch.equal(vowel_postures(corpus, space, "F1"), before)
    assert distance(vowel_postures(corpus, space, "M2"), before) < 1.5
    with pytest.raises(ValueError, match="in the space already"):
        space.add(corpus, "M2")


def test_a_space_keeps_no_recording_of_one_speaker_and_still_takes_a_newcomer(simulated, tmp_path):
    own = {"F1": "s001 s002 s003", "M1": "s004 s005 s006", "F2": "s007 s008 s009", "M2": "s010 s011 s012"}
    apart = an.Corpus(u for u in simulated if u.item in own[u.speaker])
    founders = apart.select(speaker=["F1", "M1", "F2"])
    an.save(an.fit_speaker_space(founders), tmp_path / "space")
    space = an.load(tmp_path / "space")
    assert b"s00" not in (tmp_path / "space").read_bytes()
    assert len(space.positions) < 0.6 * sum(len(u.track) for u in founders)
    steps = space.positions.diff(dim=0).flatten(1).norm(dim=1)
    cuts = [span.start + span.stop for span in space.spans]  # twice the middle of each snippet
    assert max(b - a for a, b in pairwise(cuts)) <= 30
    assert steps.topk(len(cuts)).values.median() > 4 * steps.median()  # neighbouring snippets do not join up
    space.add(apart, "M2")
    assert distance(vowel_postures(simulated, space, "M2"), vowel_postures(simulated, space, "F1")) < 5


@pytest.mark.parametrize("lone", ["audio", "marker", "item"])
def test_a_space_keeps_no_value_of_one_speaker_alone(simulated, edited, lone):
    pair = simulated.select(speaker=["F1", "M1"], item=["s001", "s002", "s003"])
    if lone == "audio":
        assert an.fit_speaker_space(edited(pair, "M1", waveform=None)).mfccs.isnan().all()
    elif lone == "marker":
        space = an.fit_speaker_space(edited(pair, "M1", track=lambda track: track.select(track.markers[1:])))
        assert space.positions[:, 0].isnan().all()
        assert space.add(simulated, "F2")["F2"].markers == space.markers[1:]
    else:
        space = an.fit_speaker_space(an.Corpus(u for u in pair if (u.speaker, u.item) != ("M1", "s003")))
        assert [span.item for span in space.spans] == ["s001", "s002"]
        assert len(space.positions) == space.spans[-1].stop


def test_speakers_who_share_nothing_leave_only_a_mean_and_a_range(simulated, edited):
    apart = edited(
        an.Corpus(u for u in simulated if u.item == {"F1": "s001", "M1": "s002"}.get(u.speaker)), waveform=None
    )
    space = an.fit_speaker_space(apart, "zscore")
    assert space.positions.diff(dim=0).std() > space.positions.std(0).mean()  # noise, where speech is smooth
    mapped = space.add(simulated, "F2")["F2"].outputs.mean
    torch.testing.assert_close(mapped, space["F1"].outputs.mean, atol=0.5, rtol=0)


def test_refusals(corpus, space, edited):
    with pytest.raises(ValueError, match="unknown speaker 'X'"):
        space["X"]
    with pytest.raises(ValueError, match="two speakers or more"):
        an.fit_speaker_space(corpus.select(speaker="F1"))
    with pytest.raises(ValueError, match="face opposite ways"):
        an.fit_speaker_space(edited(corpus, "F2", lambda p: p * torch.tensor([-1, 1])))
