from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import artnorm_torch as an
from artnorm_torch.data.corpus import Label
from artnorm_torch.data.markers import with_common_names
from artnorm_torch.normalization.space import prepare_speaker_space
from artnorm_torch.plots import animate_mouth, plot_utterance
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.normalization import plot_before_and_after


def row(figure, name):
    return next(axes for axes in figure.axes if axes.get_ylabel().startswith(name))


def test_sound_labels_and_movement_share_one_time_axis():
    waveform = 1e-4 * torch.randn(16000)
    waveform[9600:9640] = torch.randn(40)
    positions = torch.zeros(80, 1, 2)
    positions[40, 0, 1] = 5
    track = an.Track(positions, ["TT"], 100, start=0.2)
    figure = plot_utterance(an.Utterance("A", "x", track, waveform, 16000, labels=[Label(0.5, 0.7, "t")]))
    (image,) = row(figure, "kHz").images
    levels = image.get_array().mean(0)
    assert np.linspace(*image.get_extent()[:2], len(levels))[levels.argmax()] == pytest.approx(0.6, abs=0.005)
    times, heights = row(figure, "TT up").lines[0].get_data()
    assert times[heights.argmax()] == pytest.approx(0.6)
    assert row(figure, "labels").texts[0].get_position()[0] == pytest.approx(0.6)
    assert len({axes.get_xlim() for axes in figure.axes}) == 1


@pytest.mark.parametrize(("offset", "legend", "gap"), [(2, "other", 2), (50, "other, shifted", 0)])
def test_an_overlay_is_matched_by_name_and_shifted_only_from_another_mouth(simulated, offset, legend, gap):
    track = simulated[0].track
    figure = plot_utterance(track, {"other": with_common_names(replace(track, positions=track.positions + offset))})
    own, other = (line.get_ydata() for line in row(figure, "T1 up").lines)
    np.testing.assert_allclose(other - own, gap, atol=1e-3)
    assert [text.get_text() for text in figure.legends[0].texts] == ["measured", legend]


def test_the_mouth_moves_as_the_track_does(tmp_path):
    positions = torch.tensor([[10.0, 5.0], [10.0, -15.0]]).repeat(21, 1, 1)
    positions[:, 1, 1] -= torch.arange(21)
    animate_mouth(an.Track(positions, ["UL", "LL"], 100), tmp_path / "mouth.gif", speed=1)
    with Image.open(tmp_path / "mouth.gif") as gif:
        lowest = []
        for number in range(gif.n_frames):
            gif.seek(number)
            pixels = np.asarray(gif.convert("RGB"), int)[:270, 150:]
            lowest.append(np.flatnonzero((pixels[..., 0] - pixels[..., 1] > 30).any(1)).max())
    assert len(lowest) == 6
    assert (np.diff(lowest) > 5).all()


def test_odd_names_gaps_and_no_audio_are_drawn(tmp_path):
    positions = torch.randn(30, 3, 2)
    positions[:, 2] = positions[:5] = torch.nan
    utterance = an.Utterance(
        "$\\bad{$", "_x", an.Track(positions, ["$^$", "TT", "TM"], 100), labels=[Label(0, 1, "$_$")]
    )
    save_figure(plot_utterance(utterance, {"_$^$": utterance.track}), tmp_path / "a.png")
    animate_mouth(utterance, tmp_path / "a.gif", {"_$^$": utterance.track})
    assert all(Image.open(tmp_path / name).width > 400 for name in ("a.png", "a.gif"))
    with pytest.raises(an.InputError, match=r"spans 0 to 0\.3 s"):
        plot_utterance(utterance, start=5)


@pytest.mark.parametrize("labelled", [True, False])
def test_speakers_means_by_label_draw_together(simulated, labelled):
    corpus = an.Corpus(u if labelled else replace(u, labels=None) for u in simulated.select(group=simulated.groups[:4]))
    figure = plot_before_and_after(prepare_speaker_space(corpus)[1])
    means = [
        np.array([line.get_xydata() for line in axes.lines if len(line.get_xydata()) == 7]).reshape(4, 3, 7, 2)
        for axes in figure.axes
    ]
    before, after = (each.std(0).mean() for each in means)
    assert after < 0.3 * before
    assert after < 0.5 * means[1].std(1).mean()  # the labels lie further apart than the speakers
    assert figure.legends[0].texts[0].get_text().startswith("posture") != labelled
