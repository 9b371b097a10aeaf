"""What a front end's paths add to filterbanks on real speech: which sentence of STEM-E2VA did an unseen speaker say?

python scripts/sentence_identification.py corpora/stem_e2va [--features mfcc facebook/wav2vec2-base-960h]
"""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import pandas as pd
import torch
import torchaudio
from torch import Tensor, nn

import artnorm_torch as an
from artnorm_torch.data.files.tables import write_table
from artnorm_torch.functional.padding import inside
from artnorm_torch.functional.smoothing import smooth_path
from artnorm_torch.integrations import AsrFeatures

RATE, FRAME_RATE, MELS, DIMS = 16000, 50, 40, 12
WIDTH, STEPS, BATCH, CROP, TALKERS = 64, 800, 16, 96, 6
NOISES = [(kind, decibels) for kind in ("white", "babble") for decibels in (10, 0)]
BASELINE = "filterbanks"


class SmoothedComponents(nn.Module):
    """The control: principal components of the front end's own features, through its smoother, in MIMICRI's place."""

    def __init__(self, frontend: an.ArticulatoryFrontend, waveforms: list[Tensor]) -> None:
        super().__init__()
        self.mimicri, self.dims, self.eigenvalues = frontend.mimicri, DIMS, frontend.mimicri.eigenvalues
        frames = torch.cat([frontend.features(w[None], torch.tensor([len(w)]))[0][0] for w in waveforms])
        values, vectors = torch.linalg.eigh(self.mimicri.codebook.standardize(frames)[0].T.cov())
        self.projection = (vectors / values.sqrt())[:, -DIMS:]

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        codebook = self.mimicri.codebook
        components, precisions = codebook.standardize(features)[0] @ self.projection, codebook(features)[1]
        return smooth_path(components, precisions * inside(features, lengths), self.mimicri.band), lengths


def noisy(waveform: Tensor, kind: str, decibels: float, talkers: list[Tensor]) -> Tensor:
    """Babble is training speech played backwards, so that it holds none of the sentences."""
    if kind == "white":
        noise = torch.randn_like(waveform)
    else:
        voices = (talkers[index].flip(0) for index in torch.randint(len(talkers), (TALKERS,)))
        noise = sum((v / v.std())[(torch.arange(len(waveform)) + torch.randint(len(v), ())) % len(v)] for v in voices)
    return torchaudio.functional.add_noise(waveform, noise, torch.tensor(float(decibels)))


def conditions(training: list[Tensor], test: list[Tensor]) -> dict[str, list[Tensor]]:
    """The training audio, a noisy copy of it, and the test audio in each condition."""
    torch.manual_seed(0)
    copies = [
        noisy(w, ("white", "babble")[i % 2], 20 * torch.rand(()).item(), training) for i, w in enumerate(training)
    ]
    tests = {f"{kind} {snr} dB": [noisy(w, kind, snr, training) for w in test] for kind, snr in NOISES}
    return {"training": training, "copies": copies, "clean": test} | tests


def systems(audio: dict[str, list[Tensor]], names: list[str]) -> Iterator[tuple[str, dict[str, list[Tensor]]]]:
    """Each system's features for all the audio. Front ends are fitted on the clean training audio."""
    for name in names:
        frontend = an.fit_frontend(audio["training"], RATE, DIMS, name).requires_grad_(False)
        control = deepcopy(frontend)
        control.mimicri = SmoothedComponents(frontend, audio["training"])
        joined, controlled = (
            {part: [features.extract([w])[0] for w in waveforms] for part, waveforms in audio.items()}
            for features in (AsrFeatures(f, MELS, frame_rate=FRAME_RATE, normalize=True) for f in (frontend, control))
        )
        if name == names[0]:
            yield BASELINE, {part: [row[:, :MELS] for row in rows] for part, rows in joined.items()}
        yield f"paths ({name})", {part: [row[:, MELS:] for row in rows] for part, rows in joined.items()}
        yield f"filterbanks + paths ({name})", joined
        yield f"filterbanks + PCA ({name})", controlled


def trained(rows: list[Tensor], labels: Tensor, seed: int) -> nn.Module:
    """Three convolutions that see 0.6 s, averaged over time. Its settings were chosen on clean filterbanks alone."""
    torch.manual_seed(seed)
    layers = []
    for inputs, stride, dilation, dropout in (rows[0].shape[1], 2, 1, 0.5), (WIDTH, 1, 1, 0.1), (WIDTH, 1, 2, 0.1):
        convolution = nn.Conv1d(inputs, WIDTH, 5, stride, 2 * dilation, dilation)
        layers += [nn.Dropout(dropout), convolution, nn.BatchNorm1d(WIDTH), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(WIDTH, int(labels.max()) + 1))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=STEPS)
    crops = [row.unfold(0, min(CROP, *map(len, rows)), 1) for row in rows]
    for _ in range(STEPS):
        chosen = torch.randperm(len(rows))[:BATCH]
        batch = torch.stack([crops[index][torch.randint(len(crops[index]), ())] for index in chosen])
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels[chosen]).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


@torch.no_grad()
def percent_correct(model: nn.Module, rows: list[Tensor], labels: Tensor) -> float:
    return 100 * (torch.cat([model(row.T[None]) for row in rows]).argmax(1) == labels).float().mean().item()


def scores(corpus: an.Corpus, speaker: str, names: list[str], seeds: int) -> Iterator[dict[str, object]]:
    """Percent correct on `speaker`, of whom nothing is fitted, for each system, training set, seed and condition."""
    parts = [[u for u in corpus if (u.speaker == speaker) == is_test] for is_test in (False, True)]
    known, wanted = (torch.tensor([corpus.groups.index(u.group) for u in part]) for part in parts)
    audio = conditions(*([u.audio_at(RATE) for u in part] for part in parts))
    for system, features in systems(audio, names):
        clean, copies = features.pop("training"), features.pop("copies")
        for training, rows in {"clean": clean, "clean and noisy": clean + copies}.items():
            for seed in range(seeds):
                model = trained(rows, known.repeat(len(rows) // len(known)), seed)
                correct = {name: percent_correct(model, test, wanted) for name, test in features.items()}
                yield {"training": training, "system": system, "speaker": speaker, "seed": seed} | correct
        print(f"{speaker} left out: {system}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("root", help="the folder of STEM-E2VA")
    parser.add_argument("--features", nargs="+", default=["mfcc"], help="mfcc, or Hugging Face speech models")
    parser.add_argument("--seeds", type=int, default=2, help="classifiers for each system and speaker")
    parser.add_argument("--output", type=Path, default=Path("outputs/sentence_identification.csv"))
    options = parser.parse_args()

    corpus = an.Corpus(an.load_corpus("stem_e2va", options.root))
    table = pd.DataFrame(r for name in corpus.speakers for r in scores(corpus, name, options.features, options.seeds))
    write_table(table, options.output)
    table = table.set_index(["training", "system", "speaker", "seed"])
    summary = table.groupby(["training", "system"], sort=False).mean()
    gains = (table - table.xs(BASELINE, level="system")).mean(axis=1).groupby(["training", "system", "speaker"]).mean()
    summary = summary.join(gains.unstack().add_prefix("gain on ")).sort_index(level=0, sort_remaining=False)
    print(f"Percent correct; chance is {100 / len(corpus.groups):.1f}. Gains are over filterbanks, in all conditions.")
    print(summary.round(1).to_string())


if __name__ == "__main__":
    main()
