"""Every reader against a real file's text twin or raw numbers."""

import numpy as np
import pytest
import scipy.io
import torch

import artnorm_torch as an
from artnorm_torch.data.corpora.sources import Source
from artnorm_torch.data.formats.channels import read_channel_map
from artnorm_torch.data.labels import read_tiers
from artnorm_torch.data.markers import articulators
from artnorm_torch.data.palates import palate_beside, read_palate


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def test_xrmb(formats):
    raw = np.loadtxt(path := formats / "xrmb/JW11/tp105.txy")[:, 1:].reshape(-1, 8, 2)
    track = an.read_track(path)
    np.testing.assert_allclose(track.positions, np.where(raw == 1e6, np.nan, raw / 1000), atol=1e-5)
    assert track.rate == pytest.approx(1e6 / 6866)
    np.testing.assert_allclose(
        read_palate(palate_beside(path)), np.loadtxt(path.with_name("PAL.DAT")) / 1000, atol=1e-5
    )


def test_mocha(formats):
    binary, text = (an.read_track(formats / f"mocha/fsew0_001{end}.ema") for end in ("", "_ascii"))
    raw = np.loadtxt((formats / "mocha/fsew0_001_ascii.ema").read_text().split("EST_Header_End\n")[1].splitlines())
    assert articulators(binary.markers) == ("LI", "UL", "LL", "TT", "TB", "TD", "V")
    assert (binary.rate, text.rate) == (500, 500)
    np.testing.assert_allclose(binary.positions, text.positions, atol=1e-3)
    np.testing.assert_allclose(binary.select(["TD"]).positions[:, 0], raw[:, [13, 18]] * [-0.01, 0.01], atol=1e-3)
    assert (read_palate(palate_beside(formats / "mocha/fsew0_001.ema"))[:, 0] < 0).all()
    assert read_tiers(formats / "mocha/fsew0_001.lab")["phones"][3].text == "dh"


def test_hprc(formats):
    struct = scipy.io.loadmat(path := formats / "hprc/F01_B01_S01_R01_N.mat")[path.stem][0]
    track, waveform, sample_rate, tiers, _ = Source(path).read()
    np.testing.assert_array_equal(track.positions, np.stack([e["SIGNAL"][:, [0, 2]] for e in struct[1:]], 1))
    np.testing.assert_array_equal(waveform, struct[0]["SIGNAL"][:, 0])
    assert (track.rate, sample_rate, len(tiers["words"])) == (100, 44100, struct[0]["WORDS"].size)


def test_carstens(formats):
    raw = np.fromfile(path := formats / "ag501/0023.pos", "<f4", offset=4096).reshape(-1, 16, 7)
    np.testing.assert_array_equal(an.read_track(path).positions, raw[:, :9, [0, 2]])
    raw = np.fromfile(path := formats / "ag500/0025.pos", "<f4").reshape(-1, 12, 7)
    np.testing.assert_array_equal(an.read_track(path, axes=("-y", "z")).positions, raw[..., 1:3] * [-1, 1])
    raw = np.loadtxt(path := formats / "ag501/sf2_0005.txt", skiprows=1).reshape(-1, 16, 7)
    track = an.read_track(path, rate=250, axes=("x", "z"))
    np.testing.assert_allclose(track.positions, raw[:, raw.any((0, 2))][..., [0, 2]], atol=1e-5)
    assert track.markers[-4:] == ("ch7", "ch12", "ch13", "ch14")
    assert len(articulators(read_channel_map(formats / "ag500/sensors.csv"))) == 8


@pytest.mark.parametrize(
    ("name", "channels", "rate"),
    [
        *((name, 12, 200) for name in ("ag500.pos", "ag500.txt", "esttrack.bin", "esttrack.txt")),
        *((name, 16, 250) for name in ("ag501.pos", "ag501.txt")),
    ],
)
def test_counters(formats, name, channels, rate):
    track = an.read_track(formats / "counters" / name, rate=rate, axes=("x", "z"))
    counters = torch.arange(1.0, 10 * channels * 7 + 1).view(10, channels, 7)
    assert torch.equal(track.positions, counters[..., [0, 2]])


@pytest.mark.parametrize("name", ["Example3", "sub003_biteplate", "sub003_oe", "sub003_oe_BPC"])
def test_ndi(formats, name):
    raw = np.genfromtxt(path := formats / f"ndi_wave/{name}.tsv", delimiter="\t", skip_header=1)
    sensors = raw[:, 3:].reshape(len(raw), -1, 9)[..., 2:4]
    track, frames = an.read_track(path, axes=("x", "y")), (raw[:, 1] - raw[0, 1]).astype(int)
    np.testing.assert_allclose(track.positions[frames], sensors[:, ~np.isnan(sensors).all((0, 2))], atol=1e-4)
    np.testing.assert_allclose(track.times[frames], raw[:, 0], atol=1.5e-3)
    assert np.isnan(np.delete(track.positions.numpy(), frames, 0)).all()


def test_the_bite_plate_reproduces_the_corrected_trial(formats):
    folder = formats / "ndi_wave"
    ours = an.read_track(folder / "sub003_oe.tsv", bite_plate=folder / "sub003_biteplate.tsv")
    difference = (ours.positions - an.read_track(folder / "sub003_oe_BPC.tsv").positions)[:, 1:].flatten(0, 1)
    assert np.nanmax((difference - difference.nanmean(0)).norm(dim=1)) < 1


@pytest.mark.parametrize(
    ("name", "markers", "options"),
    [
        ("xrmb/JW11/tp105.txy", ("UL", "LL", "T1", "T4"), {}),
        ("mocha/fsew0_001.ema", ("ul", "ll", "tt", "td"), {}),
        ("hprc/F01_B01_S01_R01_N.mat", ("UL", "LL", "TT", "TR"), {}),
        ("ag501/0023.pos", (8, 9, 7, 5), {}),
        ("ag500/0025.pos", (12, 11, 5, 3), {"axes": ("-y", "z")}),
        ("ndi_wave/sub003_oe_BPC.tsv", (8, 7, 6, 5), {}),
    ],
)
def test_every_machine_shows_the_same_mouth(formats, name, markers, options):
    track = an.read_track(formats / name, markers=dict(zip(("UL", "LL", "TT", "TR"), markers, strict=True)), **options)
    upper, lower, tip, rear = track.positions.nanmedian(0).values
    assert 15 < upper[1] - lower[1] < 45
    assert 15 < upper[0] - tip[0] < 40
    assert 45 < upper[0] - rear[0] < 70
