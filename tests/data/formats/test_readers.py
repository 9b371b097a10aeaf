"""Readers and writers, on files that are built here from each format's description."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import artnorm_torch as an
from artnorm_torch.data.corpora.sources import Source
from artnorm_torch.data.corpus import Label

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
OUTPUTS = (".csv", ".npz", ".ema", ".mat")
MOCHA = [f"{name}_{axis}" for axis in "xy" for name in ("ul", "ll", "li", "tt", "tb", "td")]


def numbers(*shape):
    return np.random.default_rng(0).normal(0, 20, shape).astype(np.float32)


def ndi_text(times, positions):
    sensor = "\tSensor {0} Id\tSensor {0} Status\tX[mm]\tY[mm]\tZ[mm]\tQ0\tQx\tQy\tQz"
    lines = [
        "# AudioTime[s]\tMeasId\tWavId" + "".join(sensor.format(n) for n in (1, *range(3, positions.shape[1] + 2)))
    ]
    for time, frame in zip(times, positions.tolist(), strict=True):
        lines.append(f"{time}\t0\t0" + "".join(f"\t0\t63\t{x}\t{y}\t{z}\t1\t0\t0\t0" for x, y, z in frame))
    return "\n".join(lines).replace("nan", "") + "\n"


@pytest.mark.parametrize("suffix", OUTPUTS)
@SEEDED
@given(
    frames=st.integers(2, 30),
    markers=st.lists(st.sampled_from(["UL", "tongue tip", "=1+1", "é;,x", "ch1", "T_x"]), min_size=1, unique=True),
    rate=st.floats(1, 2000),
    start=st.floats(-1, 100),
    seed=st.integers(0, 99),
)
def test_writing_and_reading_back_is_lossless(tmp_path, suffix, frames, markers, rate, start, seed):
    random = np.random.default_rng(seed)
    positions = random.normal(0, 10.0 ** random.integers(-3, 4), (frames, len(markers), 2)).astype(np.float32)
    positions[1:][random.random((frames - 1, len(markers))) < 0.3] = np.nan
    an.write_track(path := tmp_path / f"1 ü{suffix}", an.Track(torch.from_numpy(positions), markers, rate, start))
    back = an.read_track(path)
    np.testing.assert_array_equal(back.positions, positions)
    assert (back.markers, back.rate, back.start) == (tuple(markers), pytest.approx(rate, 1e-9), pytest.approx(start))


@pytest.mark.parametrize("words", [[Label(0.0, 0.2, "ä")], [Label(0.0, 0.1, "a"), Label(0.1, 0.2, "")]])
def test_mview_keeps_audio_and_labels(tmp_path, track, words):
    waveform, tiers = torch.randn(4000), {"phones": [Label(0.0, 0.1, "b"), Label(0.1, 0.2, "ʃ")], "words": words}
    an.write_track(tmp_path / "a.mat", track, waveform=waveform, sample_rate=16000, labels=tiers)
    back = Source(tmp_path / "a.mat").read()
    assert torch.equal(back.waveform, waveform)
    assert (back.sample_rate, back.tiers) == (16000, tiers)


def test_matlab_7_3(tmp_path):
    signals = {"AUDIO": (16000, numbers(800, 1)), "UL": (100, numbers(5, 6)), "TT": (100, -numbers(5, 6))}
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:

        def stored(value):
            is_text = isinstance(value, str)
            array = np.array([list(map(ord, value))], "u2") if is_text else np.atleast_2d(value).astype(float)
            dataset = file.require_group("#refs#").create_dataset(str(len(file["#refs#"])), data=array.T)
            dataset.attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
            return [dataset.ref]

        file.create_group("a").attrs["MATLAB_class"] = np.bytes_("struct")
        for field, values in zip(
            ("NAME", "SRATE", "SIGNAL"), (signals, *zip(*signals.values(), strict=True)), strict=True
        ):
            file["a"].create_dataset(field, data=[stored(value) for value in values], dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    track, waveform, *_ = Source(path).read()
    np.testing.assert_array_equal(track.positions[:, 1], -numbers(5, 6)[:, [0, 2]])
    assert (track.markers, track.rate, len(waveform)) == (("UL", "TT"), 100, 800)


@pytest.mark.parametrize("up", [1, 2])
def test_the_lips_show_which_of_three_mview_columns_is_up(tmp_path, write_struct, up):
    lower = numbers(30, 3) / 20
    path = write_struct(tmp_path / "a.mat", {"LL": (100.2, lower), "UL": (100.2, lower + 25 * np.eye(3)[up])})
    np.testing.assert_array_equal(an.read_track(path).positions[:, 0], lower[:, [0, up]])
    with pytest.raises(ValueError, match="give axes="):
        an.read_track(write_struct(path, {"TT": (100, lower)}))


@pytest.mark.parametrize("order", ["01", "10", None])
def test_est_corpora_are_known_by_their_channels(tmp_path, write_est, order):
    values = numbers(6, 14)
    path = write_est(tmp_path / "a.ema", values, [*MOCHA, "****", "****"], order=order, present=[1, 1, 0, 1, 1, 1])
    path.write_bytes(path.read_bytes() + b"\n")
    track, expected = an.read_track(path), values[:, :12].reshape(6, 2, 6).swapaxes(1, 2) * [-0.01, 0.01]
    expected[2] = np.nan
    np.testing.assert_allclose(track.positions, expected, rtol=1e-6)
    assert (track.rate, track.start) == (500, pytest.approx(0.002))

    track = an.read_track(write_est(path, values[:, :5], ["T1_px", "T1_py", "T1_pz", "T1_ox", "T1_oy"], 200, order))
    np.testing.assert_allclose(track.positions[:, 0], values[:, 1:3] * [-10, 10], rtol=1e-6)
    assert track.markers == ("T1",)


def test_an_est_track_may_have_no_flags(tmp_path):
    frames = np.column_stack([np.arange(5) / 100, numbers(5, 2)]).astype("<f4")
    header = "EST_File Track\nNumFrames 5\nNumChannels 2\nChannel_0 UL_x\nChannel_1 UL_y\nByteOrder 01\nDataType "
    text = "".join(" ".join(map(repr, row)) + "\n" for row in frames.tolist())
    for kind, body in {"binary": frames.tobytes(), "ascii": text.encode()}.items():
        (path := tmp_path / "a.ema").write_bytes(f"{header}{kind}\nEST_Header_End\n".encode() + body)
        np.testing.assert_array_equal(an.read_track(path, unit="mm").positions[:, 0], frames[:, 1:])


def test_an_est_tracks_times_outrank_a_stale_header(tmp_path):
    an.write_track(path := tmp_path / "a.ema", an.Track(torch.randn(9, 1, 2), ["UL"], 100, 1.0))
    path.write_bytes(path.read_bytes().replace(b"frame_rate 100.0\nstart 1.0", b"frame_rate 200.0\nstart 0.0"))
    assert (an.read_track(path).rate, an.read_track(path).start) == (100, 1)


@pytest.mark.skipif(not shutil.which("ch_track"), reason="Edinburgh Speech Tools are not installed")
def test_edinburgh_speech_tools_cut_our_tracks(tmp_path):
    an.write_track(tmp_path / "a.ema", track := an.Track(torch.randn(500, 2, 2), ["UL", "tongue tip"], 200, 0.25))
    subprocess.run(["ch_track", "a.ema", "-otype", "est", "-start", "1", "-o", "b.ema"], cwd=tmp_path, check=True)
    cut = an.read_track(tmp_path / "b.ema")
    assert (cut.markers, cut.rate, cut.start) == (track.markers, 200, 1)
    torch.testing.assert_close(cut.positions, track.positions[150:], atol=1e-5, rtol=0)


def test_the_second_ndi_dialect(tmp_path):
    positions = numbers(4, 2, 3)
    header = "Wav Time" + "\tName\tFrame\tState\tQ0\tQx\tQy\tQz\tTx\tTy\tTz" * 2
    rows = [
        f"{i / 100}" + "".join(f"\tS\t{i}\tOK\t1\t0\t0\t0\t{x}\t{y}\t{z}" for x, y, z in frame)
        for i, frame in enumerate(positions.tolist())
    ]
    (path := tmp_path / "a.tsv").write_text("\n".join([header, *rows]))
    track = an.read_track(path, axes=("-z", "x"))
    np.testing.assert_array_equal(track.positions, positions[..., [2, 0]] * [-1, 1])
    assert track.markers == ("REF", "ch2")


@SEEDED
@given(rate=st.sampled_from([100, 200, 400]), lost=st.sets(st.integers(1, 58), max_size=8), seed=st.integers(0, 99))
def test_jitter_and_lost_frames_give_a_uniform_clock(tmp_path, rate, lost, seed):
    positions, kept = numbers(60, 2, 3), np.delete(np.arange(60), list(lost))
    times = 0.3 + (np.arange(60) + np.random.default_rng(seed).uniform(-0.05, 0.05, 60)) / rate
    (path := tmp_path / "a_BPC.tsv").write_text(ndi_text(times[kept], positions[kept]))
    track = an.read_track(path)
    positions[list(lost)] = np.nan
    np.testing.assert_array_equal(track.positions, positions[..., :2])
    np.testing.assert_allclose(track.times, times, atol=0.2 / rate)


def test_a_drifting_clock_is_interpolated(tmp_path):
    times = np.cumsum(np.linspace(0.008, 0.012, 100))
    (path := tmp_path / "a.csv").write_text("t,UL_x,UL_y\n" + "".join(f"{t},{50 * t},1\n" for t in times))
    track = an.read_track(path, unit="mm")
    np.testing.assert_allclose(track.positions[:, 0, 0], 50 * track.times, atol=1e-4)


@pytest.mark.parametrize("side", [-12, 12])
@pytest.mark.parametrize("seed", range(3))
def test_a_bite_plate_undoes_any_pose_of_the_head(tmp_path, side, seed):
    turn, nose = Rotation.random(random_state=seed), np.array([5, 60, 0])
    plate, mouth = np.array([[9, 9, 9], [0, 0, 0], [-35, 0, 0], [-30, 0, side]]), numbers(4, 3)
    for name, points in (("plate", plate), ("trial", mouth)):
        (tmp_path / f"{name}.tsv").write_text(ndi_text([0, 0.01], np.stack([turn.apply(points - nose)] * 2)))
    for bite_plate in (tmp_path / "plate.tsv", {"file": tmp_path / "plate.tsv", "sensors": [3, 4, 5]}):
        track = an.read_track(tmp_path / "trial.tsv", bite_plate=bite_plate)
        np.testing.assert_allclose(track.positions[0, 1:], mouth[1:, :2], atol=1e-3)
    with pytest.raises(ValueError, match="lie on a line"):
        an.read_track(tmp_path / "trial.tsv", bite_plate={"file": tmp_path / "plate.tsv", "sensors": [3, 4, 4]})


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        (None, {"ch1": 0, "ch3": 2, "ch4": 3}),
        (["A", "B", None, "D"], {"A": 0, "D": 3}),
        (["A", "B", "C"], {"A": 0, "B": 2, "C": 3}),
        (["ch4", "CH1"], {"ch4": 3, "CH1": 0}),
        ({"TT": 4, "UL": "ch1"}, {"TT": 3, "UL": 0}),
    ],
)
def test_channels_are_named_and_chosen(tmp_path, write_ag501, markers, expected):
    positions = numbers(100, 4, 3)
    positions[:, 1] = positions[:90, 2] = 0
    track = an.read_track(write_ag501(tmp_path / "a.pos", positions), markers=markers)
    assert track.markers == tuple(expected)
    np.testing.assert_array_equal(track.positions, positions[:, list(expected.values())][..., [0, 2]])


@pytest.mark.parametrize("suffix", [".npy", ".mat", ".txt"])
def test_bare_matrices_ask_for_what_they_do_not_say(tmp_path, suffix):
    matrix, path = numbers(9, 12), tmp_path / f"a{suffix}"
    {".npy": np.save, ".mat": lambda p, m: scipy.io.savemat(p, {"m": m}), ".txt": np.savetxt}[suffix](path, matrix)
    with pytest.raises(ValueError, match="give markers="):
        an.read_track(path)
    with pytest.raises(ValueError, match=r"give rate=.*unit=.*axes="):
        an.read_track(path, markers=["UL", "LL"])
    for options in ({"markers": [None, "LL"], "axes": ("x", "z")}, {"markers": {"LL": [7, 9]}}):
        np.testing.assert_array_equal(
            an.read_track(path, rate=50, unit="cm", **options).positions[:, 0], matrix[:, [6, 8]] * 10
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate": 200}, "its rate is 145.645 Hz, but rate=200"),
        ({"unit": "inch"}, "unknown unit"),
        ({"axes": ("x", "-x")}, "axes= must be two of"),
        ({"axes": ("x", "z")}, "no z coordinate"),
        ({"markers": ["UL", "LL", "TT"]}, "no marker LL"),
        ({"markers": {"UL": 9}}, "no channel 9"),
    ],
)
def test_wrong_options_are_named(tmp_path, track, options, cause):
    an.write_track(tmp_path / "a.npz", track)
    with pytest.raises(ValueError, match=f"a.npz: .*{cause}"):
        an.read_track(tmp_path / "a.npz", **options)


@pytest.fixture
def samples(tmp_path, track, write_ag501, write_est):
    """A sound file of each format, by name, with the options that it needs."""
    for suffix in OUTPUTS:
        an.write_track(tmp_path / f"ours{suffix}", track)
    write_ag501(tmp_path / "ag501.pos", numbers(5, 8, 3))
    write_est(tmp_path / "ascii.ema", numbers(5, 12), MOCHA, order=None)
    numbers(5, 84).tofile(tmp_path / "ag500.pos")
    np.save(tmp_path / "array.npy", numbers(5, 3, 2))
    np.savetxt(tmp_path / "xrmb.txy", np.column_stack([np.arange(5) * 6866, numbers(5, 16) * 1000]), "%d", "\t")
    (tmp_path / "ndi_BPC.tsv").write_text(ndi_text(np.arange(5) / 100, numbers(5, 3, 3)))
    return {"ag500.pos": {"axes": "xz"}, "array.npy": {"rate": 9, "unit": "mm"}}


SAMPLES = [
    *(f"ours{s}" for s in OUTPUTS),
    "ag501.pos",
    "ag500.pos",
    "ascii.ema",
    "array.npy",
    "xrmb.txy",
    "ndi_BPC.tsv",
]


@pytest.mark.parametrize("name", SAMPLES)
@SEEDED
@given(share=st.floats(0, 0.999))
def test_a_truncated_file_is_refused_or_is_the_start_of_the_whole(tmp_path, samples, name, share):
    whole, data = an.read_track(tmp_path / name, **samples.get(name, {})), (tmp_path / name).read_bytes()
    (path := tmp_path / f"cut_{name}").write_bytes(data[: int(share * len(data))])
    try:
        part = an.read_track(path, **samples.get(name, {}))
    except an.InputError as error:
        assert str(error).startswith(str(path))
    else:  # a short text file that ends inside its last number looks whole
        np.testing.assert_array_equal(part.positions.flatten()[:-1], whole.positions[: len(part)].flatten()[:-1])


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "ours.mat"])
@SEEDED
@given(share=st.floats(0, 0.999), noise=st.binary(min_size=1, max_size=4))
def test_a_damaged_file_gives_a_track_or_one_line_with_its_name(tmp_path, samples, name, share, noise):
    data = (tmp_path / name).read_bytes()
    at = int(share**3 * len(data))
    (path := tmp_path / f"bad_{name}").write_bytes(data[:at] + noise + data[at + len(noise) :])
    try:
        assert not an.read_track(path, **samples.get(name, {})).positions.isinf().any()
    except an.InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)


@pytest.mark.parametrize("suffix", [*OUTPUTS, ".pos", ".npy", ".txy", ".tsv", ".xlsx"])
@pytest.mark.parametrize("data", [b"", b"Dear Sam, the files.\n" * 32, np.random.default_rng(0).bytes(3360)], ids=len)
def test_empty_and_foreign_files_are_refused(tmp_path, suffix, data):
    (path := tmp_path / f"odd{suffix}").write_bytes(data)
    with pytest.raises(ValueError, match=rf"odd\{suffix}: .*(empty|not)"):
        an.read_track(path, axes="xz")


@pytest.mark.parametrize(
    ("name", "honest", "claim"),
    [
        ("ours.ema", b"NumFrames 40", b"NumFrames 4000000000000"),
        ("ours.ema", b"NumChannels 6", b"NumChannels 6000000000000"),
        ("ascii.ema", b"NumFrames 5", b"NumFrames 5000000000000"),
        ("ag501.pos", b"00000128", b"99999999"),
        ("array.npy", b"(5, 3, 2), }          ", b"(50000000000, 3, 2), }"),
    ],
)
def test_a_header_that_claims_too_much_is_refused(tmp_path, samples, name, honest, claim):
    (path := tmp_path / name).write_bytes(path.read_bytes().replace(honest, claim))
    with pytest.raises(ValueError, match=f"{name}: it is cut short"):
        an.read_track(path, **samples.get(name, {}))
