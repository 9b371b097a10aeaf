"""`artnorm normalize`: fit a map from one speaker to another, or from all speakers into one space."""

import json
from pathlib import Path
from typing import Any

from torch import nn

from artnorm_torch.data.corpora.loading import load_corpus
from artnorm_torch.data.files.disk import writing
from artnorm_torch.errors import InputError
from artnorm_torch.evaluation.inspection import describe_pairing
from artnorm_torch.normalization.fitting import prepare_normalizer
from artnorm_torch.normalization.normalizer import Normalizer
from artnorm_torch.normalization.space import SpeakerSpace, prepare_speaker_space
from artnorm_torch.plots.figures import save_figure
from artnorm_torch.plots.normalization import plot_normalizer, plot_space
from artnorm_torch.storage import load, save
from artnorm_torch.training.normalization import train_normalizers
from artnorm_torch.training.trainer import Training

MODEL = "normalizer.safetensors"


def run(settings: dict[str, Any], folder: Path) -> None:
    source, target, extend = (
        None if settings[key] is None else str(settings[key]) for key in ("source", "target", "extend")
    )
    if (source is None) != (target is None and extend is None) or (target and extend):
        raise InputError("give source= and target= for a pair, source= and extend= for a newcomer, or none for a space")
    training, corpus = Training(folder, **settings["trainer"]), load_corpus(**settings["data"])
    for line in describe_pairing(corpus):
        print(line)
    options = {"method" if key == "name" else key: value for key, value in settings["method"].items()}
    model: nn.Module
    if source is None:
        model, fits = prepare_speaker_space(corpus, **options)
    elif target is not None:
        fits = [prepare_normalizer(corpus, source, target, **options)]
        model = fits[0].normalizer
    else:
        model = space = load(str(extend))
        if not isinstance(space, SpeakerSpace):
            raise InputError(f"{extend}: holds a {type(space).__name__}, and only a speaker space can be extended")
        fits = [space.prepare_newcomer(corpus, source)]
        space.normalizers.append(fits[0].normalizer)

    if not train_normalizers(fits, corpus, training):
        print(f"Stopped before the end. {training.how_to_resume}")
        return
    save(model, folder / MODEL)
    figure = plot_space(fits) if source is None else plot_normalizer(fits[0].normalizer, fits[0].pair, corpus.speakers)
    save_figure(figure, folder / "midsagittal.png")
    with writing(folder / "summary.json") as partial:
        summaries = {fit.normalizer.source: fit.normalizer.summary for fit in fits}
        partial.write_text(json.dumps(summaries, indent=2, ensure_ascii=False), "utf-8")
    print(*(_described(fit.normalizer) for fit in fits), f"Saved {folder / MODEL}", sep="\n")


def _described(normalizer: Normalizer) -> str:
    summary = normalizer.summary
    lines = [
        f"{normalizer.source} to {normalizer.target} by {normalizer.method}, on {', '.join(normalizer.markers)}",
        f"  pairing: {summary['pairing']}",
    ]
    for side in ("source", "target"):
        lines.append(f"  {side}: " + ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in summary[side].items()))
    return "\n".join(lines)
