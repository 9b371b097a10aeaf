"""`artnorm demo`: both halves of the package on simulated speakers."""

from pathlib import Path
from typing import Any

from hydra import compose

from artnorm_torch.cli import compare, inspect, invert, normalize
from artnorm_torch.cli.overrides import for_hydra
from artnorm_torch.cli.settings import read_settings, schema_of

RESULTS = ("inspect", "normalize", "compare", "invert")
STAGES = {
    inspect: ("One simulated utterance, drawn and animated", ["speaker=F1", "data.select.item=s001"]),
    normalize: ("Four simulated speakers into one space", []),
    compare: ("Every method, between three of them", ["data.speakers=3"]),
    invert: ("Articulation from their audio alone", []),
}


def run(settings: dict[str, Any], folder: Path) -> None:
    data = ["data=simulated", f"data.sentences={settings['sentences']}", f"data.seed={settings['seed']}"]
    for command, (title, overrides) in STAGES.items():
        name = command.__name__.rpartition(".")[2]
        print(f"\n== {title} ==\n$ artnorm {name} {' '.join(data + overrides)}")
        command.run(
            read_settings(compose(name, for_hydra(data + overrides, schema_of(name))), schema_of(name)), folder / name
        )
    print(f"\nAll of this was simulated speech. See the figures under {folder}, or: tensorboard --logdir {folder}")
