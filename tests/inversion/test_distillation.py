import copy
import subprocess
import sys
import tempfile
import weakref

import pytest
import soundfile
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.features import MFCC
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.integrations import AsrFeatures
from artnorm_torch.integrations.espnet import EspnetFrontend
from artnorm_torch.integrations.lhotse import LhotseConfig, LhotseExtractor
from artnorm_torch.integrations.nemo import NemoPreprocessor
from artnorm_torch.integrations.speechbrain import SpeechBrainFeatures
from artnorm_torch.inversion import student_clips, teaching
from artnorm_torch.inversion.distill_options import DistillOptions
from artnorm_torch.inversion.distillation import Distillation
from artnorm_torch.inversion.muon import Muon
from artnorm_torch.inversion.remixing import remixed_share

TINY = {"steps": 2, "width": 8, "batch": 2}


@pytest.fixture(scope="module")
def corpus(simulated):
    return simulated.select(speaker="F1", group=simulated.groups[:10])


@pytest.fixture(scope="module")
def audio(corpus):
    return [utterance.waveform for utterance in corpus]


@pytest.fixture(scope="module")
def unseen(simulated):
    return simulated.select(speaker="F1")[11]


@pytest.fixture(scope="module")
def teacher(corpus, audio):
    """A tracker at 50 frames a second, some of whose dimensions are in millimetres."""
    features = MFCC(frame_rate=50, coefficients=20, relative=True)
    return an.calibrate(an.fit_frontend(audio, 16000, 4, features, cells=16), corpus, supervised=True)


@pytest.fixture(scope="module")
def tracker(teacher, audio):
    return an.distill(teacher, audio, steps=800, width=32, batch=8)


@pytest.fixture
def student(tracker):
    return copy.deepcopy(tracker.frontend)


@torch.no_grad()
def path_of(frontend, waveform):
    return frontend(waveform[None])[0][0]


def agreement(first, second):
    return correlation(first.flatten(1), second.flatten(1)).mean()


def test_a_student_follows_its_teacher_and_is_the_better_in_noise(teacher, tracker, unseen):
    waveform = unseen.waveform
    noisy = waveform + torch.randn_like(waveform) * waveform.std() * 10 ** (-5 / 20)
    wanted = path_of(teacher.frontend, waveform)
    path = path_of(tracker.frontend, waveform)
    assert agreement(path, wanted) > 0.7
    assert 0.7 < (path.std(0) / wanted.std(0)).median() < 1.2
    assert (
        agreement(path_of(tracker.frontend, noisy), wanted) > agreement(path_of(teacher.frontend, noisy), wanted) + 0.1
    )


def test_a_trackers_student_is_a_tracker_that_claims_none_of_its_accuracy(teacher, tracker, unseen):
    ours, theirs = (model.track(unseen.waveform, 16000) for model in (tracker, teacher))
    assert (ours.markers, ours.rate, tracker.expected_r) == (theirs.markers, theirs.rate, None)
    assert (ours.positions - theirs.positions).abs().mean() < 0.6 * theirs.positions.std(0).mean()
    assert tracker.head.weight is not teacher.head.weight


@pytest.mark.parametrize("supervised", [False, True])
def test_a_student_is_calibrated_and_stays_a_student(tracker, corpus, unseen, supervised, tmp_path):
    an.save(an.calibrate(tracker if supervised else tracker.frontend, corpus), tmp_path / "calibrated")
    calibrated = an.load(tmp_path / "calibrated")
    estimate = calibrated.track(unseen.waveform, 16000)
    assert agreement(estimate.positions, unseen.track.select(estimate.markers).at(estimate.times).float()) > 0.7
    assert calibrated.frontend.look_ahead == 0.246
    assert (calibrated.frontend.dims > tracker.frontend.dims) == supervised


def test_same_output_alone_and_in_a_padded_batch(student, audio):
    waveforms = [audio[0], audio[1][:9000], audio[1][:50], audio[1][:0]]
    paths, frames = student(pad_sequence(waveforms, True, torch.nan), torch.tensor(list(map(len, waveforms))))
    for waveform, path, count in zip(waveforms, paths, frames, strict=True):
        assert_close(path[:count], path_of(student, waveform), atol=1e-3, rtol=0)
        assert not path[count:].any()


@pytest.mark.parametrize("gain", [1e-4, 0.1, 32768])
def test_same_output_at_any_level(student, audio, gain):
    waveform = torch.nn.functional.pad(audio[0], (8000, 32000))
    assert_close(path_of(student, gain * waveform), path_of(student, waveform), atol=2e-3, rtol=0)


def test_streams_exactly_within_its_look_ahead_and_starts_afresh(student, audio):
    stream = an.FrontendStream(student)
    for waveform in audio[:2]:
        pieces = []
        for count, chunk in enumerate(waveform.split(1600), 1):
            pieces.append(stream.push(chunk))
            assert sum(map(len, pieces)) / 50 > min(count * 1600, len(waveform)) / 16000 - student.look_ahead - 1e-9
        assert_close(torch.cat([*pieces, stream.finish()]), path_of(student, waveform), atol=1e-3, rtol=0)
    torch.nn.Linear(student.dims, 1)(pieces[-1]).sum().backward()


def test_a_stream_refuses_what_it_cannot_do(tracker):
    with pytest.raises(an.InputError, match=r"distil one with look_ahead=0\.1"):
        an.FrontendStream(tracker.frontend, look_ahead=0.1)
    with pytest.raises(an.InputError, match=r"tracker\.frontend"):
        an.FrontendStream(tracker)


def test_exports_and_runs_in_onnxruntime_at_any_batch_and_length(tracker, audio, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    example = (torch.randn(2, 20000), torch.tensor([20000, 700]))
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(tracker, example, dynamic_shapes=({0: free, 1: free}, {0: free}))
    torch.onnx.export(program, f=tmp_path / "student.onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "student.onnx")
    for waveforms in (audio[0][4000:4400].repeat(3, 1), 1e-4 * torch.cat(audio)[None], torch.zeros(2, 900)):
        lengths = waveforms.shape[1] - 30 * torch.arange(len(waveforms))
        expected = tracker(waveforms, lengths)
        outputs = session.run(None, {"waveforms": waveforms.numpy(), "lengths": lengths.numpy()})
        assert_close(tuple(map(torch.from_numpy, outputs)), expected, atol=5e-3, rtol=0, equal_nan=True)
        assert_close(program.module()(waveforms, lengths), expected, atol=1e-3, rtol=0, equal_nan=True)


def test_every_adapter_takes_a_tracker_or_its_file(tracker, audio, tmp_path):
    an.save(tracker, tmp_path / "tracker")
    waveforms = audio[0][None, :8000]
    lengths = torch.tensor([8000])
    expected = tracker.frontend(waveforms)[0]
    for source in (tracker, tmp_path / "tracker"):
        assert_close(EspnetFrontend(source)(waveforms, lengths)[0], expected)
        assert_close(NemoPreprocessor(source)(waveforms, lengths)[0].mT, expected)
        assert_close(SpeechBrainFeatures(source)(waveforms), expected)
    assert_close(LhotseExtractor(LhotseConfig(tmp_path / "tracker")).extract(waveforms, 16000), expected[0, :25])


def test_fine_tunes_in_a_recognizer_and_saves(student, audio, tmp_path):
    before = path_of(student, audio[0])
    features = AsrFeatures(student, filterbanks=8, frame_rate=100).train()
    features(audio[0][None])[0].square().mean().backward()
    assert all(parameter.grad.any() for parameter in student.parameters())
    torch.optim.SGD(features.parameters(), 0.01).step()
    an.save(features.frontend, tmp_path / "tuned")
    tuned = path_of(an.load(tmp_path / "tuned"), audio[0])
    assert torch.equal(tuned, path_of(student, audio[0])) and not torch.allclose(tuned, before)


def test_neither_distilling_nor_a_student_loads_a_framework(tmp_path):
    code = (
        "import sys, torch, artnorm_torch as an; audio = [torch.randn(999)];"
        "an.save(an.distill(an.fit_frontend(audio, 16000), audio, steps=1, batch=1), 's');"
        "an.load('s')(audio[0][None]);"
        "assert not {'lightning', 'hydra', 'tensorboard', 'matplotlib', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_autocast_and_inference_mode_change_nothing(teacher, student, audio):
    plain = an.distill(teacher.frontend, audio[:1], **TINY)
    expected = path_of(student, audio[0])
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        under = an.distill(teacher.frontend, audio[:1], **TINY)
        stream = an.FrontendStream(student)
        assert_close(path_of(student, audio[0]), expected)
        assert_close(torch.cat([stream.push(audio[0]), stream.finish()]), expected, atol=1e-3, rtol=0)
    assert_close(under.state_dict(), plain.state_dict(), atol=0, rtol=0)
    under(audio[0][None])[0].sum().backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_runs_and_streams_in_other_precisions(student, audio, dtype):
    expected = path_of(student, audio[0])
    stream = an.FrontendStream(student.to(dtype))
    for path in (
        path_of(student, audio[0].to(dtype)),
        torch.cat([*map(stream.push, audio[0].split(200)), stream.finish()]),
    ):
        assert path.dtype == dtype
        assert (path - expected).abs().mean() < 0.1 * expected.std()


def test_an_empty_batch_and_torch_func(student, audio):
    batch = audio[0][None, 4000:6000]
    assert student(batch[:0])[0].shape == (0, 7, student.dims)
    mapped = torch.func.vmap(lambda one: student(one)[0])(torch.stack([batch, batch.flip(1)]))
    assert_close(mapped[1], student(batch.flip(1))[0], atol=1e-3, rtol=0)

    def frame(one):
        return student(one)[0][0, 3, :2]

    assert_close(
        torch.func.jacrev(frame)(batch), torch.autograd.functional.jacobian(frame, batch), atol=1e-2, rtol=1e-3
    )


def test_is_distilled_and_streams_on_a_second_device(teacher, audio, second_device, monkeypatch):
    there = an.distill(teacher, audio[:1], device=second_device, fast=False, **TINY)
    here = an.distill(teacher, audio[:1], fast=False, **TINY)
    assert {tensor.device for tensor in there.state_dict().values()} == {second_device}
    assert teacher.head.weight.device == torch.device("cpu")
    monkeypatch.setattr(torch, "inference_mode", torch.no_grad)  # which the stand-in cannot follow
    stream = an.FrontendStream(there.frontend)
    streamed = torch.cat([stream.push(audio[0][:8000]), stream.finish()])
    assert_close(streamed.cpu(), path_of(here.frontend, audio[0][:8000]), atol=0.05, rtol=0)


def test_the_seed_alone_decides_and_nothing_is_left_behind(teacher, audio, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    state = torch.get_rng_state()
    first = an.distill(teacher, audio[:1], **TINY).state_dict()
    assert torch.equal(torch.get_rng_state(), state) and not list(tmp_path.glob("artnorm*"))
    torch.manual_seed(1)
    assert_close(an.distill(teacher, audio[:1], **TINY).state_dict(), first, atol=0, rtol=0)
    for other in (an.distill(teacher, audio[:1], seed=1, **TINY), an.distill(teacher, audio[:1], audio[1:2], **TINY)):
        assert not torch.equal(other.state_dict()["frontend.mimicri.weight"], first["frontend.mimicri.weight"])


def test_the_teacher_hears_a_long_file_once_and_in_pieces(teacher, audio, tmp_path, monkeypatch):
    monkeypatch.setattr(teaching, "BATCH_SECONDS", 20)
    soundfile.write(tmp_path / "long.wav", torch.cat(audio).repeat(9)[: 70 * 16000], 16000)
    (tmp_path / "list.csv").write_text("audio,start,end\nlong.wav,10,70\n")
    heard = []
    frontend = copy.deepcopy(teacher.frontend)
    frontend.register_forward_pre_hook(lambda _, inputs: heard.append(inputs[0].numel() / 16000))
    for source, seconds in ((tmp_path / "long.wav", 70), ([tmp_path / "long.wav"], 70), (tmp_path / "list.csv", 60)):
        heard.clear()
        an.distill(frontend, source, **TINY)
        assert sum(heard) == pytest.approx(seconds, abs=0.1) and max(heard) <= 20


def test_a_stream_of_recordings_is_not_kept(teacher, audio):
    alive = weakref.WeakSet()

    class Recordings:
        def __iter__(self):
            for waveform in audio:
                assert len(alive) <= 2
                alive.add(fresh := waveform.clone())
                yield fresh

    streamed, listed = (an.distill(teacher, each, **TINY).state_dict() for each in (Recordings(), audio))
    assert_close(streamed, listed)


def test_a_change_of_tempo_keeps_sound_and_path_together(teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(student_clips.Corruptions, "__call__", lambda self, speech, recorded: speech)
    distillation = Distillation(teacher, [torch.randn(16000 * 6)], None, DistillOptions())
    distillation.prepare(tmp_path, holdout=0.5)
    file = distillation.training.speech
    file.write([torch.arange(250.0)[:, None].expand(-1, file.width), torch.zeros(len(file) - 250, file.width)])
    distillation.training.remixed = 0
    powers, paths = distillation.training.corrupted(3)
    assert (powers[..., 0] - paths[..., 0]).abs().max() < 1
    rates = (paths[:, -1, 0] - paths[:, 0, 0]) / 99
    assert rates.min() < 0.9 and rates.max() > 1.1
    assert paths.max() < distillation.validation.frames.start


def test_remixing_jumps_and_runs_backwards_but_keeps_sound_and_path_together(teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(student_clips.Corruptions, "__call__", lambda self, speech, recorded: speech)
    distillation = Distillation(teacher, [torch.randn(16000 * 6)], None, DistillOptions())
    distillation.prepare(tmp_path, holdout=0.2)
    file = distillation.training.speech
    dims = teacher.frontend.dims
    ramp = torch.linspace(0, 2, len(file))[:, None]
    file.write([torch.cat([ramp.exp().expand(-1, file.width - dims), ramp.expand(-1, dims)], 1)])
    powers, paths = distillation.training.corrupted(3)
    assert (powers[..., 0].log() - paths[..., 0]).abs().max() < 0.03
    changes = paths[..., 0].diff()
    assert (changes.abs() > 0.1).any(1).float().mean() > 0.7
    assert 0.2 < (changes < 0).float().mean() < 0.6
    assert distillation.validation.corrupted(3).paths[..., 0].diff().gt(-0.02).float().mean() > 0.98


def test_remixing_fades_as_the_audio_grows():
    assert [remixed_share(60 * minutes) for minutes in (1, 10, 20, 30, 600)] == [0.9, 0.9, 0.45, 0, 0]


def test_the_steps_follow_the_amount_of_audio():
    assert [DistillOptions().steps_for(seconds) for seconds in (100, 2500, 250_000)] == [1000, 5000, 50_000]


@pytest.mark.parametrize("waveform", [torch.zeros(16000), torch.ones(30)], ids=["silence", "blip"])
def test_silence_and_a_blip_give_finite_students(teacher, audio, waveform):
    assert an.distill(teacher, [waveform], **TINY)(audio[0][None])[0].isfinite().all()


def test_muon_steps_as_torchs_does():
    ours = torch.nn.Parameter(torch.randn(8, 24))
    theirs = copy.deepcopy(ours)
    start = ours.detach().clone()
    optimizers = [
        Muon([ours], 0.1, torch.float32),
        torch.optim.Muon([theirs], 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"] = 0.01
    for _ in range(3):
        ours.grad = torch.randn(8, 24)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * (ours - start).norm()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "nothing to distil on"),
        ([torch.zeros(99), torch.full((99,), torch.nan)], {}, "recording 2: .* not all finite"),
        (torch.zeros(99, 1), {}, "is one recording"),
        (iter([]), {}, "re-iterable"),
        ([torch.zeros(99)], {"noises": []}, "noises are empty"),
        ([torch.zeros(99)], {"step": 1}, "did you mean 'steps'"),
        ([torch.zeros(99)], {"steps": 0}, "steps must be"),
        ([torch.zeros(99)], {"look_ahead": 0.01}, "look_ahead must be at least"),
        ([torch.randn(9999)], {"learning_rate": 1e30, "steps": 4}, "not finite"),
    ],
)
def test_bad_input_is_refused(teacher, source, options, message):
    with pytest.raises(an.InputError, match=message):
        an.distill(teacher, source, **TINY | options)


def test_only_a_front_end_or_a_tracker_teaches(teacher):
    with pytest.raises(an.InputError, match="not a Mimicri"):
        an.distill(teacher.frontend.mimicri, [torch.zeros(99)])
