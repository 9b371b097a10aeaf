"""`artnorm extract`: write a saved front end's features for a folder or manifest of audio."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.faults import report_faults
from artnorm_torch.cli.parts import choose_device
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.integrations.extraction import extract_features
from artnorm_torch.integrations.features import AsrFeatures


def run(settings: dict[str, Any], folder: Path) -> None:
    model, output = (expanded(str(name)) for name in (settings["frontend"], settings["output"] or folder))
    options = {name: settings[name] for name in ("filterbanks", "frame_rate", "normalize")}
    features = AsrFeatures(model, **options).to(choose_device(settings["device"]))
    result = extract_features(
        features, str(settings["audio"]), output, settings["batch_seconds"], settings["overwrite"], protected=[model]
    )
    print(f"Wrote {result.written} files to {output}, and {result.kept} were up to date")
    print(f"Each has {features.dims} dimensions at {features.frame_rate:g} Hz")
    report_faults(result.faults)
