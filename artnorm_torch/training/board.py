"""What every run shows in TensorBoard beside its own curves."""

import textwrap
from collections.abc import Mapping
from typing import Any

from torch.utils.tensorboard.summary import hparams

from artnorm_torch.data.corpus import Utterance

EXAMPLE_SECONDS = 5
EXAMPLE_RATE = 16000


def log_settings(writer: Any, settings: Mapping[str, Any]) -> None:
    """List the run in the hparams tab, where its scalars' last values become its metrics."""
    shown = {name: "auto" if v is None else v if isinstance(v, int | float) else str(v) for name, v in settings.items()}
    # Without the first summary, which fixes the columns, runs of different commands can share the table.
    _, session, _ = hparams(shown, {})
    writer.file_writer.add_summary(session)


def log_text(writer: Any, name: str, text: str) -> None:
    """Put `text` in the text tab as it is written. The tab takes Markdown, in which indented lines are code."""
    writer.add_text(name, textwrap.indent(text, "    "))
    writer.flush()


def log_speech(writer: Any, utterance: Utterance) -> None:
    """Put the start of an utterance in the audio tab, at full scale, if it has audio."""
    if utterance.waveform is None:
        return
    start = utterance.audio_at(EXAMPLE_RATE)[: EXAMPLE_SECONDS * EXAMPLE_RATE].nan_to_num()
    if len(start):
        loud = start / start.abs().max().clamp(min=1e-6)
        writer.add_audio(f"speech/{utterance.speaker}", loud, sample_rate=EXAMPLE_RATE)
