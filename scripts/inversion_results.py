"""Prints the tables of docs/inversion-results.md.

python scripts/inversion_results.py simulations
python scripts/inversion_results.py speech --root STEM_E2VA [--features MODEL] [--validation]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import Any

import pandas as pd
import scipy.signal
import torch
from torch.nn.utils.rnn import pad_sequence

import artnorm_torch as an
from artnorm_torch.data.splits import hold_out
from artnorm_torch.evaluation.inversion import simulations
from artnorm_torch.evaluation.inversion.probe import mean_correlation, probe, probe_frontend
from artnorm_torch.functional.metrics import correlation
from artnorm_torch.inversion import FrontendStream, calibrate
from artnorm_torch.inversion.examples import Example, examples_of
from artnorm_torch.inversion.frontend import prepare_frontend

Rows = Iterator[dict[str, Any]]
PAPER = {"kind": "hard", "scaling": "shared", "outlier_distance": None, "ridge": 0}


def simulations_table() -> Rows:
    """The worst and best of 20 seeds, with the paper's settings and with the defaults."""
    for name in simulations.MAPS:
        paper = PAPER | {"variances": "learned" if name.startswith("many") else "fixed"}
        settings = {"paper": ([256], False, paper), "default": (["auto"], True, {})}
        if name == "polar":
            settings["random start"] = (["auto"], True, {"start": "random", "steps": 200})
        for label, (cells, fresh, options) in settings.items():
            scores = pd.DataFrame(simulations.study(name, cells, 20, fresh, **options)[0])
            r = scores.get("r collapsed", scores["r"])
            worst_db = simulations.signal_to_noise_db(r.min())
            yield {"map": name, "settings": label, "worst": r.min(), "best": r.max(), "worst SNR (dB)": worst_db}


def tongue_table(splits: list[tuple[an.Corpus, an.Corpus]], _: str) -> Rows:
    """The middle tongue sensor, low-passed at 8 Hz, seen through ten random two-layer tanh networks."""
    lowpass = partial(scipy.signal.sosfiltfilt, scipy.signal.butter(6, 8, fs=250, output="sos"), axis=0)
    for train, test in splits:
        tracks = [torch.tensor(lowpass(u.track.select(["TM"]).positions[:, 0])[::5].copy()) for u in (*train, *test)]
        hidden = ((pad_sequence(tracks, True) - torch.cat(tracks).mean(0)) / torch.cat(tracks).std(0)).float()
        lengths, count, scores = torch.tensor([len(track) for track in tracks]), len(train), []
        for seed in range(10):
            torch.manual_seed(seed)
            seen = ((hidden @ torch.randn(2, 32) + torch.randn(32)).tanh() @ torch.randn(32, 12) / 4).tanh()
            paths = an.Mimicri(2, 8, 50).fit(seen[:count], lengths[:count])(seen, lengths)[0]
            examples = [Example(path[: len(track)], track) for path, track in zip(paths, tracks, strict=True)]
            scores.append(mean_correlation(probe(examples[:count], examples[count:])))
        yield {"speaker": train[0].speaker, "worst": min(scores), "best": max(scores)}


def speech_table(splits: list[tuple[an.Corpus, an.Corpus]], features: str) -> Rows:
    """Each speaker's unseen sentences, then the other speakers' with the front end and the probe both frozen."""
    frontends = [_fit(train, features) for train, _ in splits]
    cases = [(own, own) for own in range(len(splits))] + list(permutations(range(len(splits)), 2))
    for own, other in cases:
        train, test = splits[own][0], splits[other][1]
        if test.groups == splits[own][1].groups:
            scores = {name: p.correlation for name, p in probe_frontend(frontends[own], train, test).items()}
            yield {"unseen speaker": own != other, "fitted on": train[0].speaker, "tested on": test[0].speaker} | scores


def calibration_table(splits: list[tuple[an.Corpus, an.Corpus]], features: str) -> Rows:
    """Marker heads from a random draw of the training utterances. RMSE leaves each utterance's mean in."""
    for train, test in splits:
        frontend = _fit(train, features)
        shuffled = [train[i] for i in torch.randperm(len(train), generator=torch.Generator().manual_seed(0)).tolist()]
        ends = torch.tensor([u.track.duration for u in shuffled]).cumsum(0)
        unseen = examples_of(frontend.features, test, test[0].track.markers)
        for seconds in (5, 15, 60, None):
            chosen = shuffled[: int((ends < seconds).sum()) + 1] if seconds else shuffled
            row: dict[str, Any] = {"seconds": seconds or "all", "actual seconds": float(ends[len(chosen) - 1])}
            for name, supervised in {"MIMICRI": False, "supervised": True}.items():
                kept, shrunk = (_tracking(calibrate(frontend, chosen, supervised, k), unseen) for k in (True, False))
                row |= {f"{name} r": kept["r"], f"{name} RMSE": kept["RMSE"], f"{name} least RMSE": shrunk["RMSE"]}
            mean = torch.cat([u.track.positions for u in chosen]).nanmean(0).flatten()
            yield row | {"constant RMSE": _rmse([Example(mean.expand_as(e.positions), e.positions) for e in unseen])}


def gradient_table(splits: list[tuple[an.Corpus, an.Corpus]], features: str) -> Rows:
    """The loss on unseen sentences, with its penalties and without, before and after 100 gradient steps."""
    for train, test in splits:
        unseen = prepare_frontend([u.waveform for u in test], 16000, features=features)[1]
        views = unseen.views(unseen.sample, perturbed=True)
        for steps in (0, 100):
            frontend = _fit(train, features, steps=steps)
            model = frontend.mimicri
            unseen.model.load_state_dict(model.state_dict())
            means, precisions = model.codebook(views[0])
            smoothness = an.SmoothnessLoss(**vars(model.band))(means, (precisions > 0).sum(1))
            r = probe_frontend(frontend, train, test)["MIMICRI"].correlation
            yield {"steps": steps, "loss": float(unseen.loss(views)), "smoothness": float(smoothness), "r": r}


def streaming_table(splits: list[tuple[an.Corpus, an.Corpus]], features: str) -> Rows:
    """r between chunked (20 ms) and whole-utterance paths of the unseen sentences, in the worst dimension."""
    for train, test in splits:
        frontend = _fit(train, features)
        whole = torch.cat([frontend(u.waveform[None])[0][0] for u in test])
        for look_ahead in (0.1, 0.25):
            stream = FrontendStream(frontend, look_ahead)
            chunked = torch.cat([p for u in test for p in (*map(stream.push, u.waveform.split(320)), stream.finish())])
            yield {"look-ahead (s)": look_ahead, "r": float(correlation(whole, chunked).min())}


def _fit(train: an.Corpus, features: str, **options: Any) -> Any:
    return an.fit_frontend([utterance.waveform for utterance in train], 16000, features=features, **options)


def _tracking(tracker: Any, unseen: list[Example]) -> dict[str, float]:
    tracked = [e.mapped(lambda frames: tracker.head(*tracker.frontend.mimicri(frames)).flatten(2)) for e in unseen]
    return {"r": mean_correlation(example.measured(offset_weight=0) for example in tracked), "RMSE": _rmse(tracked)}


def _rmse(examples: list[Example]) -> float:
    """Of each coordinate, in millimetres, averaged."""
    return float(torch.cat([inputs - positions for inputs, positions in examples]).square().nanmean(0).sqrt().mean())


def _splits(root: str, validation: bool) -> list[tuple[an.Corpus, an.Corpus]]:
    """For each speaker, the first eight sentences against the last four; or four folds within the first eight."""
    corpus = an.Corpus(an.load_corpus("stem_e2va", root))
    splits = [hold_out(corpus.select(speaker=speaker), 1 / 3) for speaker in corpus.speakers]
    return [fold for train, _ in splits for fold in train.folds(4)] if validation else splits


TABLES = {
    "tongue": tongue_table,
    "speech": speech_table,
    "calibration": calibration_table,
    "gradient": gradient_table,
    "streaming": streaming_table,
}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["simulations", *TABLES])
    parser.add_argument("--root", help="STEM-E2VA's folder")
    parser.add_argument("--features", default="mfcc")
    parser.add_argument("--validation", action="store_true", help="use only the sentences that settings were chosen on")
    arguments = parser.parse_args()
    if arguments.table == "simulations":
        print(pd.DataFrame(simulations_table()).round(4).to_string(index=False))
        return
    if not arguments.root:
        parser.error("this table needs --root")
    table = pd.DataFrame(TABLES[arguments.table](_splits(arguments.root, arguments.validation), arguments.features))
    means = table.groupby(table.columns[0], sort=False).mean(numeric_only=True)
    print(f"{table.round(4).to_string(index=False)}\n\nMeans\n{means.round(4).to_string()}")


if __name__ == "__main__":
    main()
