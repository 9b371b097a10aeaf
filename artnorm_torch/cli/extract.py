"""`artnorm extract`: write a saved front end's features for a folder or manifest of audio."""

from pathlib import Path
from typing import Any

from artnorm_torch.cli.batch_runs import BATCH_KEYS, output_folder, report
from artnorm_torch.cli.parts import choose_device
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.integrations.extraction import extract_features
from artnorm_torch.integrations.features import AsrFeatures


def run(settings: dict[str, Any], folder: Path) -> None:
    model = expanded(settings["frontend"])
    output = output_folder(settings, folder, "outputs/features")
    options = {name: settings[name] for name in ("filterbanks", "frame_rate", "normalize")}
    features = AsrFeatures(model, **options).to(choose_device(settings["device"]))
    batching = {name: settings[name] for name in BATCH_KEYS}
    result = extract_features(features, settings["audio"], output, protected=[model], **batching)
    report(result, output, f"Each has {features.dims} dimensions at {features.frame_rate:g} Hz")
