import subprocess
import sys
import weakref

import pytest
import soundfile
import torch
from standin import OneDevice
from torch.nn.utils.rnn import pad_sequence

import artnorm_torch as an
from artnorm_torch.data.files.audio import resample_audio
from artnorm_torch.inversion import FrontendStream, fitting
from artnorm_torch.inversion.frontend import prepare_frontend


@pytest.fixture
def speech(simulated):
    return [utterance.waveform for utterance in simulated.select(speaker="F1")]


def correlations(first, second):
    return torch.cosine_similarity(first - first.mean(0), second - second.mean(0), dim=0)


def test_same_output_alone_and_in_a_padded_batch(frontend, speech, device):
    waveforms = [speech[8], speech[9][:9000], speech[9][:50], speech[9][:0]]
    lengths = torch.tensor([len(waveform) for waveform in waveforms])
    paths, frames = frontend.to(device)(pad_sequence(waveforms, True, torch.nan).to(device), lengths)
    assert paths.shape == (4, frames.max(), frontend.dims)
    for waveform, path, count in zip(waveforms, paths, frames, strict=True):
        torch.testing.assert_close(path[:count], frontend(waveform[None].to(device))[0][0], atol=1e-4, rtol=0)
        assert not path[count:].any()


def test_gradients_reach_the_codebook_and_a_frozen_one_passes_them_on(frontend, speech):
    waveform = speech[8][None].clone().requires_grad_()
    frontend.train()(waveform)[0].square().mean().backward()
    assert all(tensor.grad.isfinite().all() and tensor.grad.any() for tensor in (waveform, *frontend.parameters()))
    frozen = torch.autograd.grad(frontend.requires_grad_(False)(waveform)[0].square().mean(), waveform)[0]
    torch.testing.assert_close(frozen, waveform.grad)


def test_needs_no_value_on_the_host(frontend):
    frontend.to("meta")
    with OneDevice():
        paths, _ = frontend(torch.empty(2, 8000, device="meta"), torch.empty(2, dtype=torch.long, device="meta"))
        paths.sum().backward()
    assert frontend.mimicri.codebook.centroids.grad.is_meta


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_nothing(frontend, speech, device, dtype):
    waveform = speech[8][None].to(device)
    expected = frontend.to(device)(waveform)
    with torch.autocast(device.type, dtype):
        torch.testing.assert_close(frontend(waveform), expected)


@pytest.mark.parametrize(
    ("batch", "samples"),
    [
        pytest.param(torch.export.Dim.DYNAMIC, torch.export.Dim.DYNAMIC, id="inferred"),
        pytest.param(
            torch.export.Dim("batch"),
            torch.export.Dim("samples", min=160),
            id="stated",
            marks=pytest.mark.skipif(torch.__version__ < "2.10", reason="torch 2.9 cannot prove the stated range"),
        ),
    ],
)
def test_exports_and_compiles_with_dynamic_lengths(frontend, speech, batch, samples):
    example = (torch.randn(2, 20000), torch.tensor([20000, 700]))
    exported = torch.export.export(frontend, example, dynamic_shapes=({0: batch, 1: samples}, {0: batch})).module()
    compiled = torch.compile(frontend, fullgraph=True, dynamic=True, backend="eager")
    for waveforms in (speech[8][:900].expand(3, -1), torch.cat(speech)[None]):
        lengths = waveforms.shape[1] - 100 * torch.arange(len(waveforms))
        for module in (exported, compiled):
            torch.testing.assert_close(module(waveforms, lengths), frontend(waveforms, lengths), atol=1e-4, rtol=0)


@pytest.mark.parametrize("chunk", [333, 1600, 100_000])
def test_streams_within_its_look_ahead(frontend, speech, chunk):
    waveform, stream, pieces = torch.cat(speech[8:10]), FrontendStream(frontend, look_ahead=0.25), []
    for count, samples in enumerate(waveform.split(chunk), 1):
        pieces.append(stream.push(samples))
        assert sum(map(len, pieces)) / 100 > min(count * chunk, len(waveform)) / 16000 - 0.25
        assert len(stream.recording.audio) < 2.3 * 16000
    assert correlations(torch.cat([*pieces, stream.finish()]), frontend(waveform[None])[0][0]).min() > 0.99
    torch.testing.assert_close(
        torch.cat([stream.push(waveform[:500]), stream.finish()]), frontend(waveform[None, :500])[0][0]
    )


def test_saves_and_loads(frontend, speech, tmp_path):
    an.save(frontend, tmp_path / "frontend.safetensors")
    loaded = an.load(tmp_path / "frontend.safetensors")
    assert (loaded.sample_rate, loaded.frame_rate, loaded.dims) == (16000, 100, 12)
    assert torch.equal(loaded(speech[8][None])[0], frontend(speech[8][None])[0])


def test_stereo_files_at_mixed_rates_give_the_same_front_end(frontend, speech, tmp_path):
    for index, (waveform, rate) in enumerate(zip(speech[:8], [16000, 44100, 22050, 48000] * 2, strict=True)):
        mono = resample_audio(waveform, 16000, rate)
        soundfile.write(tmp_path / f"{index}.wav", torch.stack([1.2 * mono, 0.8 * mono], 1), rate, "FLOAT")
    soundfile.write(tmp_path / "empty.wav", torch.zeros(0), 16000)
    expected, paths = (f(speech[8][None])[0][0].detach() for f in (frontend, an.fit_frontend(tmp_path, 16000)))
    assert correlations(paths @ torch.linalg.lstsq(paths, expected).solution, expected)[:6].min() > 0.95


@pytest.mark.parametrize(
    "waveform", [torch.zeros(16000), torch.ones(30), torch.randn(500)], ids=["silence", "blip", "short"]
)
def test_silence_and_short_clips(frontend, speech, waveform):
    assert frontend(waveform[None])[0].abs().max() < 10
    assert an.fit_frontend([waveform], 16000)(speech[8][None])[0].isfinite().all()


def test_a_stream_of_recordings_is_not_kept(speech, monkeypatch):
    monkeypatch.setattr(fitting, "SAMPLE_FRAMES", 500)
    alive = weakref.WeakSet()

    class Recordings:
        def __iter__(self):
            for waveform in speech:
                assert len(alive) <= 2
                alive.add(copy := waveform.clone())
                yield copy

    streamed, listed = an.fit_frontend(Recordings(), 16000), an.fit_frontend(speech, 16000)
    torch.testing.assert_close(streamed.state_dict(), listed.state_dict())


def test_gradient_steps_lower_the_loss_on_unseen_speech(frontend, speech):
    _, unseen = prepare_frontend(speech[8:], 16000)
    views = unseen.views(unseen.sample, perturbed=True)
    losses = []
    for model in (frontend, an.fit_frontend(speech[:8], 16000, steps=20)):
        unseen.model.load_state_dict(model.mimicri.state_dict())
        losses.append(unseen.loss(views))
    assert losses[1] < losses[0]


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        ([], {}, "nothing to fit"),
        (iter([torch.zeros(99)]), {}, "re-iterable"),
        (torch.zeros(99, 1), {}, "is one recording"),
        ([torch.zeros(2, 99)], {}, r"shape \(samples,\)"),
        ([torch.zeros(99, dtype=torch.int16)], {}, "floats"),
        ([torch.zeros(99)], {"cutoff_hz": 50}, "Nyquist"),
        ([torch.zeros(99)], {"layer": 4}, "pretrained"),
        ([torch.zeros(99)], {"invariance": {"echo": 1}}, "unknown perturbation"),
    ],
)
def test_bad_input_is_refused(audio, options, message):
    with pytest.raises(ValueError, match=message):
        an.fit_frontend(audio, 16000, **options)


def test_loads_no_training_library():
    code = (
        "import sys, torch, artnorm_torch as an; an.fit_frontend([torch.randn(999)], 16000, steps=1);"
        "assert not {'lightning', 'hydra', 'tensorboard', 'matplotlib', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
