"""Inputs for timing pretrained features, the built-in tracker and calibration.

The peer is transformers in a plain float32 loop, on the same layers. For Whisper it is given the true length, which
transformers itself does not allow; padding each utterance to 30 s, as it requires, is timed too.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import soundfile
import torch
from benchmarks.case import Case
from torch import Tensor, nn

import artnorm_torch as an
from artnorm_torch.features import named_features
from artnorm_torch.functional.devices import device_of
from artnorm_torch.functional.padding import batches
from artnorm_torch.integrations.built_in import WHISPER, WHISPER_LAYERS
from artnorm_torch.integrations.tracking import track_audio

RATE = 16000
WAV2VEC2 = "facebook/wav2vec2-base-960h"


def wav2vec2_frontend(utterances: int, device: str = "cpu") -> Case:
    """A front end on wav2vec2's layer 4. The peer does only its first stage."""
    waveforms = _utterances(utterances)
    frontend = an.fit_frontend(waveforms[:4], RATE, features=WAV2VEC2).to(device)
    return Case(partial(_in_batches, frontend, waveforms), _wav2vec2_loop(waveforms, device), _pace(waveforms))


def built_in_tracker(utterances: int, padded_peer: bool = False, device: str = "cpu") -> Case:
    """The whole tracker. The peer does only its first stage, on 30 s for each utterance if `padded_peer`."""
    waveforms = _utterances(utterances)
    ours = partial(_in_batches, an.pretrained_tracker().to(device), waveforms)
    return Case(ours, _whisper_loop(waveforms, padded_peer, device), _pace(waveforms))


def pretrained_fit(utterances: int) -> Case:
    """`fit_frontend` on wav2vec2, against one pass of the loop. A thousand utterances last about an hour."""
    waveforms = _utterances(utterances)
    features = named_features(WAV2VEC2)
    return Case(
        partial(an.fit_frontend, waveforms, RATE, features=features), _wav2vec2_loop(waveforms), _pace(waveforms)
    )


def track_long_file(folder: Path, minutes: int) -> Case:
    """`track_audio` on one long file."""
    waveform = torch.cat(_utterances(40))[: 60 * RATE]
    tracker = an.pretrained_tracker()
    with soundfile.SoundFile(folder / "long.wav", "w", RATE, 1) as file:
        for _ in range(minutes):
            file.write(waveform.numpy())
    pace = _pace([waveform] * minutes)
    return Case(lambda: track_audio(tracker, folder / "long.wav", tempfile.mkdtemp(dir=folder)), {}, pace)


def calibration(utterances: int) -> Case:
    """`calibrate` from the built-in tracker, on one simulated speaker."""
    corpus = list(an.load_corpus("simulated", speakers=1, sentences=utterances))
    return Case(partial(an.calibrate, an.pretrained_tracker(), corpus), {}, _pace([own.waveform for own in corpus]))


@torch.no_grad()
def _in_batches(module: nn.Module, waveforms: list[Tensor]) -> None:
    for batch in batches(sorted(waveforms, key=len), len, 60 * RATE):
        padded = nn.utils.rnn.pad_sequence(batch, batch_first=True)
        module(padded.to(device_of(module)), torch.tensor([len(own) for own in batch]))


def _wav2vec2_loop(waveforms: list[Tensor], device: str = "cpu") -> dict[str, Callable[[], None]]:
    import transformers

    model = transformers.AutoModel.from_pretrained(WAV2VEC2, num_hidden_layers=4).eval().to(device)
    prepare = transformers.AutoFeatureExtractor.from_pretrained(WAV2VEC2)

    @torch.no_grad()
    def loop() -> None:
        for waveform in waveforms:
            model(prepare(waveform.numpy(), sampling_rate=RATE, return_tensors="pt").input_values.to(device))

    return {"transformers in a loop": loop}


def _whisper_loop(waveforms: list[Tensor], padded: bool, device: str) -> dict[str, Callable[[], None]]:
    import transformers

    depth = max(WHISPER_LAYERS)
    encoder = transformers.AutoModel.from_pretrained(WHISPER, encoder_layers=depth, decoder_layers=0).encoder
    encoder.to(device, torch.float32)
    prepare = transformers.AutoFeatureExtractor.from_pretrained(WHISPER)

    @torch.no_grad()
    def loop() -> None:
        for waveform in waveforms:
            padding = "max_length" if padded else "longest"
            mels = prepare(waveform.numpy(), sampling_rate=RATE, padding=padding, return_tensors="pt").input_features
            frames = nn.functional.gelu(encoder.conv2(nn.functional.gelu(encoder.conv1(mels.to(device))))).mT
            frames = frames + encoder.embed_positions.weight[: frames.shape[1]]
            for layer in encoder.layers:
                frames = layer(frames, None)

    return {f"transformers in a loop, {'padded to 30 s' if padded else 'on the true length'}": loop}


def _utterances(count: int) -> list[Tensor]:
    """Simulated speech, of 1 to 6 s each."""
    speech = torch.cat([utterance.waveform for utterance in an.load_corpus("simulated", speakers=2, sentences=8)])
    starts = torch.randint(len(speech) - 6 * RATE, (count,))
    return [speech[start : start + torch.randint(RATE, 6 * RATE, ())] for start in starts]


def _pace(waveforms: list[Tensor]) -> Callable[[float], str]:
    return lambda seconds: f"{sum(map(len, waveforms)) / RATE / seconds:,.0f}× real time"
