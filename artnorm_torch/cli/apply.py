"""`artnorm apply`: run a saved normalizer, or its inverse, over files or a corpus."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from artnorm_torch.cli.faults import report_faults
from artnorm_torch.cli.normalizers import load_normalizer
from artnorm_torch.data.corpora.inputs import input_files, open_inputs
from artnorm_torch.data.corpora.outputs import FORMATS, Job, claiming, output_paths, run_jobs
from artnorm_torch.data.corpora.speaker_names import named_speaker
from artnorm_torch.data.corpus import Corpus, Entry, LazyUtterance, entry_name
from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.track import Track
from artnorm_torch.errors import InputError, check_known
from artnorm_torch.functional.progress import progress
from artnorm_torch.normalization import Normalizer, SpeakerSpace
from artnorm_torch.normalization.template import COMMON


def run(settings: dict[str, Any], folder: Path) -> None:
    check_known("format", [str(settings["format"])], FORMATS)
    model_path = expanded(str(settings["normalizer"]))
    inverse = settings["inverse"]
    maps = _maps_by_speaker(load_normalizer(model_path), inverse)
    everything = open_inputs(_keeping_gaps(settings), "?", cleans=True)
    unreachable = {entry: fault for entry in everything.entries if (fault := getattr(entry, "fault", None))}
    readable = [entry for entry in everything.entries if entry not in unreachable]
    if not readable:
        report_faults(list(unreachable.values()))
    chosen = _choose(Corpus(readable), maps, settings)

    output = expanded(str(settings["output"] or folder))
    paths = output_paths(list(chosen), output, FORMATS[settings["format"]], readable)
    check = settings["check"] and not settings["any_speaker"]
    absent: Counter[str] = Counter()
    jobs = [
        Job(entry, partial(_apply, normalizer, inverse, check, absent), path)
        for (entry, normalizer), path in zip(chosen.items(), paths, strict=True)
    ]
    outputs = [(entry_name(job.entry), job.output) for job in jobs]
    with claiming(output, outputs, input_files(everything), settings["overwrite"], [model_path]):
        for path in paths:  # so that a run which stops leaves none of an earlier model's files among its own
            path.unlink(missing_ok=True)
        faults = [fault for fault in progress(run_jobs(jobs), total=len(jobs)) if fault]

    print(f"Wrote {len(jobs) - len(faults)} of {len(jobs)} files to {output}")
    if others := dict.fromkeys(entry.speaker for entry in readable if entry not in chosen):
        print(f"Left out {', '.join(others)}, whom the normalizer is not for")
    for marker, count in absent.items():
        print(f"{marker} is missing in {count} of them, as their inputs have no marker of that name")
    report_faults([*unreachable.values(), *faults])


def _keeping_gaps(settings: dict[str, Any]) -> dict[str, Any]:
    """The data configs fill short gaps, for the fits. Here they stay gaps, unless this run asks for `max_gap`."""
    typed = HydraConfig.get().overrides.task
    if not settings["data"].get("clean") or any("data.clean" in each and "max_gap" in each for each in typed):
        return settings
    return settings | {"data": settings["data"] | {"clean": settings["data"]["clean"] | {"max_gap": None}}}


def _maps_by_speaker(model: Normalizer | SpeakerSpace, inverse: bool) -> dict[str, Normalizer]:
    """Each normalizer, under the speaker whose data it takes or, for a speaker space's inverse, gives."""
    if isinstance(model, SpeakerSpace):
        return {speaker: model[speaker] for speaker in model.speakers}
    return {model.target if inverse and model.target != COMMON else model.source: model}


def _choose(corpus: Corpus, maps: dict[str, Normalizer], settings: dict[str, Any]) -> dict[Entry, Normalizer]:
    """The utterances to convert, each with its normalizer."""
    speaker = None if settings["speaker"] is None else str(settings["speaker"])
    names = ", ".join(maps)
    if settings.get("data"):
        corpus = corpus if speaker is None else corpus.select(speaker=speaker)
    owner: Callable[[Any], str | None] = (
        (lambda entry: entry.speaker)
        if settings.get("data")
        else lambda entry: speaker or named_speaker(entry.files[0], maps)
    )
    owners = {entry: owner(entry) for entry in corpus.entries}
    if settings["any_speaker"]:
        if len(maps) > 1:
            raise InputError(f"any_speaker=true needs a single map, but this space has one each for {names}")
        return dict.fromkeys(owners, *maps.values())
    chosen = {entry: maps[name] for entry, name in owners.items() if name in maps}
    strangers = {name: entry for entry, name in owners.items() if name not in maps}
    if isinstance(nameless := strangers.get(None), LazyUtterance):
        raise InputError(
            f"{nameless.files[0]}: the normalizer is for {names}, and this path does not show that it is such a "
            "speaker's; give speaker=NAME to say whose it is, or any_speaker=true"
        )
    if not chosen:
        others = ", ".join(map(str, strangers))
        raise InputError(f"the normalizer is for {names}, not {others}; give any_speaker=true to use it anyway")
    return chosen


def _apply(normalizer: Normalizer, inverse: bool, check: bool, absent: Counter[str], track: Track) -> Track:
    result = normalizer.apply_to(track, inverse, check)
    absent.update(name for name in result.markers if name not in track.markers)
    return result
