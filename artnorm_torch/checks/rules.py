"""Running every rule whose breach would spoil a fit."""

from collections.abc import Sequence

import torch

from artnorm_torch.checks.items import mismatched_items
from artnorm_torch.checks.orientation import misplaced_palates, wrong_axes
from artnorm_torch.checks.speech import Problem, Speech
from artnorm_torch.checks.swaps import swapped_channels
from artnorm_torch.checks.timing import audio_out_of_step
from artnorm_torch.checks.units import wrong_units
from artnorm_torch.data.keys import current_spelling, section
from artnorm_torch.data.markers import is_named_articulator
from artnorm_torch.errors import InputError

# Each would mistake what the ones before it find for a fault of its own kind.
LAYOUT_RULES = (wrong_units, swapped_channels, wrong_axes, misplaced_palates, mismatched_items)
PROBLEMS_SHOWN = 3
STILL_MM = 0.5
STILL_SHARE = 0.15  # of the movement of the marker that moves most


@torch.no_grad()
def find_problems(speakers: Sequence[Speech]) -> list[Problem]:
    """What cannot be right in these speakers' data. Each problem names the setting that corrects it."""
    problems: list[Problem] = []
    with section("data"):
        for rule in LAYOUT_RULES:
            faulty = {problem.speaker for problem in problems}
            sound = [speech for speech in speakers if speech.speaker not in faulty]
            problems += rule(sound) if sound else []
        return problems + list(audio_out_of_step(speakers))


def check_speakers(speakers: Sequence[Speech], known: Speech | None = None) -> None:
    """Refuse data that cannot be right.

    Args:
        known: a speaker to compare them with, who is not to be blamed.
    """
    problems = find_problems([known, *speakers] if known else speakers)
    if known:
        # A rule that cannot tell which of two speakers is wrong may name either.
        problems = [problem for problem in problems if problem.speaker != known.speaker] or problems
    if problems:
        lines = [": ".join(problem) for problem in problems[:PROBLEMS_SHOWN]]
        if len(problems) > PROBLEMS_SHOWN:
            lines.append(f"artnorm inspect lists {len(problems) - PROBLEMS_SHOWN} more")
        raise refusal(". ".join(lines))


def refusal(cause: str) -> InputError:
    """The error for data that fails a check, which says how to turn the checks off."""
    switch = "check=false" if current_spelling().is_command_line else "check=False"
    return InputError(f"{cause}. If the data is right as it is, give {switch}")


def head_sensors(speakers: Sequence[Speech]) -> set[str]:
    """The markers that are still in every speaker who has them, unless their names are those of articulators."""
    moving = set()
    for speech in speakers:
        least = min(STILL_MM, STILL_SHARE * speech.movement)
        moving |= {name for name, movement in speech.movements.items() if movement >= least}
    return {name for speech in speakers for name in speech.places if not (name in moving or is_named_articulator(name))}
