import math
from dataclasses import replace

import pytest
import torch
from scipy.optimize import minimize
from scipy.signal import find_peaks

import artnorm_torch as an
from artnorm_torch.features.takes import read_take
from artnorm_torch.normalization.fitting import prepare_normalizer
from artnorm_torch.normalization.methods import METHODS

distance = an.ArticulatoryLoss()


@pytest.fixture(scope="module")
def pair(simulated):
    return simulated.select(speaker=["F1", "M1"], group=simulated.groups[:5])


def all_positions(corpus, speaker):
    return torch.cat([utterance.track.positions for utterance in corpus.select(speaker=speaker)])


def check_papers_first_experiment(edited, speaker, method, tolerance, device="cpu"):
    count = len(speaker[0].track.markers)
    truth = an.ExtendedProcrustes(count, math.radians(10), 0.9, 10 * torch.randn(count, 2)).requires_grad_(False)
    corpus = an.Corpus([*speaker, *edited(speaker, positions=truth, speaker="twin")])
    normalizer = an.fit_normalizer(corpus, speaker[0].speaker, "twin", method, device=device)
    positions = speaker[0].track.positions
    assert distance(normalizer(positions.to(device)).cpu(), truth(positions)) < tolerance
    assert not normalizer.training


@pytest.mark.parametrize(("method", "tolerance"), [("extended", 0.01), ("synthesis", 0.2), ("joint", 0.1)])
def test_a_known_transform_is_recovered(pair, edited, method, tolerance, device):
    check_papers_first_experiment(edited, pair.select(speaker="F1"), method, tolerance, device)


@pytest.mark.parametrize(("method", "tolerance"), [("extended", 0.01), ("synthesis", 0.05)])
def test_a_known_transform_is_recovered_on_real_speech(stem_e2va, real_data, edited, method, tolerance):
    microbeam = an.load_corpus("xrmb", real_data / "formats/xrmb")
    check_papers_first_experiment(edited, microbeam, method, tolerance)
    check_papers_first_experiment(edited, stem_e2va.select(speaker="JJW", emotion="NE"), method, tolerance)


def test_extended_minimizes_the_unsquared_error_as_scipy_does(pair):
    fit = prepare_normalizer(pair, "F1", "M1", "extended")
    source, target = (side.double() for side in fit.pair.positions(fit.pair.pairing))
    points, goal = (torch.view_as_complex(side - side.mean(0)).numpy() for side in (source, target))

    def error(x):
        return ((abs((x[0] + 1j * x[1]) * points + x[2:9] + 1j * x[9:] - goal) ** 2).sum(1) ** 0.5).mean()

    assert distance(fit.run()(source), target).item() == pytest.approx(minimize(error, [1] + [0] * 15).fun, rel=1e-4)


def test_baselines_match_the_moments_without_any_pairing(pair, edited):
    corpus = edited(pair, waveform=None, item=lambda u: u.speaker + u.item)
    source, target = all_positions(pair, "F1"), all_positions(pair, "M1")
    shifted, scaled = (an.fit_normalizer(corpus, "F1", "M1", method)(source) for method in ("shift", "zscore"))
    torch.testing.assert_close(shifted - target.mean(0), source - source.mean(0), atol=1e-3, rtol=0)
    torch.testing.assert_close(torch.std_mean(scaled, 0), torch.std_mean(target, 0), atol=5e-3, rtol=0)


def test_kinematic_keeps_the_times_of_peak_speed_and_the_range(pair):
    source = all_positions(pair, "F1").double()
    output = an.fit_normalizer(pair, "F1", "M1", "kinematic")(source).detach()
    before, after = (side.diff(dim=0).norm(dim=-1).T for side in (source, output))
    assert [find_peaks(s)[0].tolist() for s in before] == [find_peaks(s)[0].tolist() for s in after]
    assert output.var(0).sum() / all_positions(pair, "M1").var(0).sum() == pytest.approx(1, abs=0.15)
    rigid = an.fit_normalizer(pair, "F1", "M1", "kinematic", scale=1)(source)
    torch.testing.assert_close(rigid.diff(dim=0).norm(dim=-1).T, before, atol=1e-4, rtol=1e-5)


def test_joint_is_well_conditioned_though_the_data_are_not(pair):
    assert torch.linalg.cond(an.fit_normalizer(pair, "F1", "M1", "joint").transform.matrix) < 60


@pytest.mark.parametrize("method", METHODS)
def test_gaps_and_mistracks_are_counted_and_do_not_bend_the_fit(pair, edited, method):
    def spoil(positions):
        positions[20:26, 2] = torch.nan
        positions[50:54, 4] += 300
        return positions

    clean, spoiled = (an.fit_normalizer(c, "F1", "M1", method) for c in (pair, edited(pair, positions=spoil)))
    source = all_positions(pair, "F1")
    assert distance(clean(source), spoiled(source)) < 0.6
    for side in ("source", "target"):
        assert (spoiled.summary[side]["missing_samples"], spoiled.summary[side]["mistracked_samples"]) == (30, 20)


def still_marker(positions):
    positions[:, 0] = torch.tensor([11.3, 7.1])
    return positions


AWKWARD = {
    "still in the source": lambda edit, c: edit(c, "F1", still_marker),
    "still in the target": lambda edit, c: edit(c, "M1", still_marker),
    "lacking a marker": lambda edit, c: edit(c, "M1", track=lambda t: t.select(["T3", "UL", "T1"])),
    "one marker": lambda edit, c: edit(c, "M1", track=lambda t: t.select(["T3"])),
    "four frames": lambda edit, c: edit(c, positions=lambda p: p[40:44]),
    "repeated items": lambda edit, c: an.Corpus([*c, *c.select(speaker="M1"), c[0]]),
    "one utterance": lambda edit, c: c.select(item="s001"),
    "some audio": lambda edit, c: edit(c, waveform=lambda u: u.waveform if u.item < "s003" else None),
    "float64 at 8 kHz": lambda edit, c: edit(
        c, positions=torch.Tensor.double, waveform=lambda u: u.waveform[::2].double(), sample_rate=8000
    ),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_corpora_give_a_map_that_lands_on_the_target(pair, edited, case):
    corpus = AWKWARD[case](edited, pair)
    source, target = (corpus.select(speaker=name)[0].track for name in ("F1", "M1"))
    for method in METHODS:
        normalizer = an.fit_normalizer(corpus, "F1", "M1", method, steps=4)
        assert normalizer.markers == tuple(name for name in source.markers if name in target.markers)
        output = normalizer.apply_to(source)
        restored = normalizer.apply_to(output, inverse=True).positions
        torch.testing.assert_close(restored, source.select(normalizer.markers).positions, atol=0.01, rtol=0)
        assert (output.positions.mean(0) - target.select(normalizer.markers).positions.mean(0)).abs().mean() < 4


def test_a_ten_minute_recording(pair):
    order = torch.randint(5, (290,)).tolist()
    long = []
    for speaker in pair.speakers:
        parts = [pair.select(speaker=speaker)[index] for index in order]
        track = replace(parts[0].track, positions=torch.cat([u.track.positions[:-1] for u in parts]))
        long.append(an.Utterance(speaker, "story", track, torch.cat([u.waveform for u in parts]), 16000))
    assert long[0].track.duration > 590
    whole, pieces = (an.fit_normalizer(corpus, "F1", "M1", "extended") for corpus in (an.Corpus(long), pair))
    assert distance(whole(long[0].track.positions), pieces(long[0].track.positions)) < 0.5


def test_without_shared_text_frames_pair_by_sound_and_the_fit_says_so(simulated, edited, caplog):
    parallel = simulated.select(speaker=["F1", "M1"])
    apart = an.Corpus(u for u in parallel if (u.speaker == "F1") == (u.item < "s007"))
    normalizer = an.fit_normalizer(apart, "F1", "M1", "joint")
    assert "acoustic neighbours" in normalizer.summary["pairing"]
    assert "acoustic neighbours" in caplog.text
    aligned = prepare_normalizer(parallel, "F1", "M1", "shift")
    source, target = aligned.pair.positions(aligned.pair.pairing)
    assert distance(normalizer(source), target) < distance(aligned.run()(source), target)


def test_tracks_and_mfccs_share_one_clock():
    waveform = torch.zeros(44100)
    waveform[round(0.6 * 44100)] = 1
    times = 0.203 + torch.arange(500) / 250
    track = an.Track(times[:, None, None].expand(-1, 1, 2), ("TT",), 250, start=0.203)
    clip = read_take(an.Utterance("A", "click", track, waveform, 44100))
    positions, mfccs = clip.shared()
    assert positions[mfccs[:, 0].argmax(), 0, 0].item() == pytest.approx(0.6, abs=1e-4)
    assert positions[[0, -1], 0, 0].tolist() == pytest.approx([0.21, 1.0], abs=1e-4)


def test_apply_to_matches_by_name_and_keeps_the_clock(pair):
    normalizer = an.fit_normalizer(pair, "F1", "M1", "extended")
    track = replace(pair[0].track, start=0.5)
    output = normalizer.apply_to(track.select(track.markers[:0:-1]))
    assert (output.markers, output.rate, output.start) == (track.markers, track.rate, 0.5)
    assert output.positions[:, 0].isnan().all()
    torch.testing.assert_close(output.positions[:, 1:], normalizer(track.positions)[:, 1:])


def test_apply_to_keeps_a_mistrack_out_of_the_other_markers(pair):
    normalizer, track = an.fit_normalizer(pair, "F1", "M1", "joint"), pair[0].track
    wild = track.positions.clone()
    wild[30:35, 4] += 200
    change = normalizer.apply_to(replace(track, positions=wild)).positions - normalizer.apply_to(track).positions
    assert change.isfinite().all()
    assert change[:, [0, 1, 2, 3, 5, 6]].abs().max() < 1 < 20 < change[30, 4].norm()


def test_classical_carries_a_palate(pair):
    palate = pair.speakers["F1"].palate
    classical = an.fit_normalizer(pair, "F1", "M1", "classical")
    torch.testing.assert_close(classical.map_palate(palate)[:7], classical(palate[:7]))
    with pytest.raises(ValueError, match="not defined at other points"):
        an.fit_normalizer(pair, "F1", "M1", "kinematic").map_palate(palate)


def test_reference_sensors_are_left_out(pair, edited):
    corpus = edited(pair, track=lambda t: replace(t, markers=(*t.markers[:-1], "REF1")))
    assert "REF1" not in an.fit_normalizer(corpus, "F1", "M1", "shift").markers


REFUSED = {
    "unknown speaker 'M1'": lambda edit, c: c.select(speaker="F1"),
    "no shared marker": lambda edit, c: edit(c, "M1", track=lambda t: replace(t, markers=tuple("abcdefg"))),
    "corpus is empty": lambda edit, c: an.Corpus([]),
    "face opposite ways": lambda edit, c: edit(c, "M1", lambda p: p * torch.tensor([-1, 1])),
    "upside down": lambda edit, c: edit(c, "M1", lambda p: p * torch.tensor([1, -1])),
    "synthesis needs the target's audio": lambda edit, c: edit(c, waveform=None),
    "share no item": lambda edit, c: edit(c, waveform=None, item=lambda u: u.speaker),
    "no usable frame": lambda edit, c: edit(c, "M1", lambda p: p * torch.nan),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_corpora_are_refused_in_one_line(pair, edited, cause):
    with pytest.raises(ValueError, match=cause) as error:
        an.fit_normalizer(REFUSED[cause](edited, pair), "F1", "M1", "synthesis")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"method": "best"}, "unknown method"), ({"step": 1}, "unknown option"), ({"acoustic_weight": 2}, "between 0")],
)
def test_bad_options_are_refused(pair, options, cause):
    with pytest.raises(ValueError, match=cause):
        an.fit_normalizer(pair, "F1", "M1", **options)


def test_a_fit_repeats_itself_even_with_gradients_off(pair):
    first = an.fit_normalizer(pair, "F1", "M1", "joint")
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            torch.testing.assert_close(
                an.fit_normalizer(pair, "F1", "M1", "joint").state_dict(), first.state_dict(), atol=0, rtol=0
            )


@pytest.mark.parametrize("with_audio", [True, False])
def test_rest_does_not_outweigh_speech(pair, edited, with_audio):
    def rested(utterance):
        last = utterance.track.positions[-1]
        rest = last + 0.1 * torch.randn(600, *last.shape)
        track = replace(utterance.track, positions=torch.cat([utterance.track.positions, rest]))
        if not with_audio:
            return replace(utterance, track=track)
        return replace(utterance, track=track, waveform=torch.cat([utterance.waveform, 1e-4 * torch.randn(96000)]))

    plain = pair if with_audio else edited(pair, waveform=None)
    usual, resting = (an.fit_normalizer(each, "F1", "M1", "joint") for each in (plain, an.Corpus(map(rested, plain))))
    counts = [each.summary["source"] for each in (usual, resting)]
    assert counts[0]["frames"] <= counts[1]["frames"] < counts[0]["frames"] + 70 * counts[0]["utterances"]
    positions = pair[0].track.positions
    assert (usual(positions) - resting(positions)).norm(dim=-1).mean() < 0.5


@pytest.mark.parametrize("gaps", [{3: (50, 90)}, {3: (50, 120), 4: (90, 150)}, {2: (0, 1000), 3: (50, 90)}])
def test_a_gap_makes_no_other_marker_jump(pair, gaps):
    normalizer = an.fit_normalizer(pair, "F1", "M1", "joint")
    track = pair[0].track
    still = track.positions.mean(0) + 2 * torch.randn(len(track.markers), 2)
    positions = still.repeat(200, 1, 1)
    for marker, (start, stop) in gaps.items():
        positions[start:stop, marker] = torch.nan
    output = normalizer.apply_to(replace(track, positions=positions)).positions
    assert torch.equal(output.isnan(), positions.isnan())
    jumps = [each.diff(dim=0).nan_to_num().abs().max() for each in (output, normalizer(positions))]
    assert jumps[0] < 0.1 * jumps[1]
