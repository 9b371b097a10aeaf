"""What `artnorm invert` draws of a front end: one utterance's paths, and the continuity map."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.files.audio import audio_length, read_audio
from artnorm_torch.data.labels import labels_at
from artnorm_torch.data.track import Track
from artnorm_torch.evaluation.inversion.probe import Probed
from artnorm_torch.functional.devices import device_of
from artnorm_torch.inversion import ArticulatoryFrontend
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.inversion import plot_map, plot_paths
from artnorm_torch.plots.scene import LONGEST_SECONDS
from artnorm_torch.training.board import log_speech

MAPPED_UTTERANCES = 10


@torch.no_grad()
def show_frontend(
    frontend: ArticulatoryFrontend, utterances: Iterable[Utterance], probed: Probed | None, folder: Path, writer: Any
) -> None:
    """Write paths.png and map.png of the first `utterances`, and make them TensorBoard's first cards.

    Args:
        probed: the probe of those utterances' speaker, if there is one, to set the paths against measured movement.
    """
    shown = list(islice((each for each in utterances if each.waveform is not None), MAPPED_UTTERANCES))
    if not shown:
        return
    paths = [_paths(frontend, utterance) for utterance in shown]
    rate = frontend.frame_rate
    example = paths[0] if probed is None else _as_track(paths[0], rate, probed, shown[0].track)
    save_figure(plot_paths(shown[0], example, rate), folder / "paths.png", writer, "1_paths")
    labels = [labels_at(each.labels or (), np.arange(len(own)) / rate) for each, own in zip(shown, paths, strict=True)]
    texts = np.array([text or "" for text in np.concatenate(labels)])
    save_figure(plot_map(torch.cat(paths), texts), folder / "map.png", writer, "2_continuity_map")
    if writer:
        log_speech(writer, shown[0])
        writer.flush()


def first_seconds_of(files: Iterable[Any]) -> Iterator[Utterance]:
    """The start of each audio file, as an utterance with no markers."""
    for path in files:
        length, rate = audio_length(path)
        waveform, _ = read_audio(path, 0, min(length, round(LONGEST_SECONDS * rate)))
        yield Utterance("", Path(path).name, Track(torch.zeros(0, 0, 2), (), rate), waveform, rate)


def _paths(frontend: ArticulatoryFrontend, utterance: Utterance) -> Tensor:
    waveform = utterance.audio_at(frontend.sample_rate)[: round(LONGEST_SECONDS * frontend.sample_rate)]
    return frontend(waveform[None].to(device_of(frontend)))[0][0].cpu()


def _as_track(paths: Tensor, rate: float, probed: Probed, measured: Track) -> Track:
    """`paths` through the probe, which predicts movement about an utterance's mean, and so put at the measured one."""
    movement = ((paths - paths.mean(0)) @ probed.weight.to(paths)).unflatten(1, (-1, 2))
    track = Track(movement, probed.markers, rate)
    return replace(track, positions=movement + measured.select(probed.markers).at(track.times).nanmean(0).cpu())
