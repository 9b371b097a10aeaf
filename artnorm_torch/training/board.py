"""What every run shows in TensorBoard beside its own curves."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.utils.tensorboard.summary import hparams

EXAMPLE_SECONDS = 5


def log_settings(writer: Any, settings: Mapping[str, Any]) -> None:
    """List the run in the hparams tab, where its scalars' last values become its metrics."""
    shown = {name: "auto" if v is None else v if isinstance(v, int | float) else str(v) for name, v in settings.items()}
    # Without the first summary, which fixes the columns, runs of different commands can share the table.
    _, session, _ = hparams(shown, {})
    writer.file_writer.add_summary(session)


def log_speech(writer: Any, name: str, waveform: Tensor, sample_rate: int) -> None:
    """Put the start of `waveform` (samples,) in the audio tab, at full scale."""
    start = waveform[: EXAMPLE_SECONDS * sample_rate].float().nan_to_num()
    if len(start):
        writer.add_audio(f"speech/{name}", start / start.abs().max().clamp(min=1e-6), sample_rate=sample_rate)
