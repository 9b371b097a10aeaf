"""`artnorm track`: estimate lip, jaw and tongue movement for a file, a folder or a manifest of audio."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from artnorm_torch.cli.batch_runs import BATCH_KEYS, output_folder, report
from artnorm_torch.cli.parts import choose_device
from artnorm_torch.cli.trackers import saved_or_built_in
from artnorm_torch.data.corpora.audio_lists import list_segments
from artnorm_torch.data.corpora.outputs import FORMATS
from artnorm_torch.data.corpus import Utterance
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.formats import read_track
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.integrations.built_in import CAVEAT
from artnorm_torch.integrations.tracking import track_audio, track_name
from artnorm_torch.inversion import MarkerTracker

DRAWN_RATE = 16000
LEGEND = "estimated from audio"
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def run(settings: dict[str, Any], folder: Path) -> None:
    check_known("format", [settings["format"]], [*FORMATS, "table"])
    output = output_folder(settings, folder, "outputs/tracks")
    table = None
    if output.suffix.lower() in TABLE_SUFFIXES:
        table = output
    elif settings["format"] == "table":
        table = output / "table.csv"
    if table:  # its tracks are kept beside it, so that a run can resume
        output = table.with_name(f"{table.stem}_tracks")

    models = [expanded(settings["tracker"])] if settings["tracker"] else []
    device = choose_device(settings["device"])
    tracker = saved_or_built_in(settings["tracker"], settings["whisper"]).to(device)
    if not isinstance(tracker, MarkerTracker):
        raise InputError(
            f"{settings['tracker']}: it holds a front end, not a tracker; artnorm calibrate makes one of it"
        )

    batching = {name: settings[name] for name in BATCH_KEYS}
    format = "npz" if table else settings["format"]
    result = track_audio(tracker, settings["audio"], output, format, table, protected=models, **batching)
    notes = [f"Wrote {table}"] if table and result.written + result.kept and not result.waiting else []
    notes.append(f"{', '.join(tracker.markers)} in millimetres, at {tracker.frontend.frame_rate:g} frames a second")
    if settings["plot"]:
        notes.append(f"The drawings are in {_draw(settings, output, FORMATS[format])}")
    report(result, output, *notes, _how_good(tracker), *([] if models else [CAVEAT]))


def _draw(settings: dict[str, Any], output: Path, suffix: str) -> Path:
    """Draw and animate each of this shard's tracks. Returns the folder of the drawings."""
    from artnorm_torch.plots import animate_mouth, plot_utterance
    from artnorm_torch.plots.figures import save_figure
    from artnorm_torch.plots.scene import LONGEST_SECONDS

    folder = output / "plots"
    for segment in list_segments(settings["audio"], settings["channel"])[settings["shard"] :: settings["shards"]]:
        path = output / track_name(segment.name, suffix)
        if not path.exists():  # it failed, and is reported
            continue
        track = replace(read_track(path), start=0.0)
        start = replace(segment, end=segment.start + min(segment.seconds(), LONGEST_SECONDS))
        utterance = Utterance("", segment.name, track, start.read(DRAWN_RATE), DRAWN_RATE)
        save_figure(plot_utterance(utterance, name=LEGEND), folder / f"{segment.name}.png")
        animate_mouth(utterance, folder / f"{segment.name}.gif", name=LEGEND)
    return folder


def _how_good(tracker: MarkerTracker) -> str:
    text = "These are estimates from audio, not measurements."
    if tracker.expected_r is None:
        return f"{text} This tracker does not record how good they are."
    return f"{text} On held-out speech they followed measured movement with a mean r of {tracker.expected_r:.2f}."
