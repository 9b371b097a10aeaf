"""The errors that are not bugs."""

import difflib
from collections.abc import Collection, Iterable

CHOICES_SHOWN = 20


class InputError(ValueError):
    """Something is wrong with what the user gave: a file, a setting or an argument.

    Its message is one line that names the cause. The commands print that line alone, and show a traceback for
    any other `ValueError`, which is then a bug.

    Args:
        message: the cause, with the file or setting that it lies in.

    Example:
        >>> try:
        ...     an.load_corpus("simulated").select(speaker="Ann")
        ... except an.InputError as error:
        ...     print(error)
        unknown speaker 'Ann'; the corpus has F1, F2, M1, M2
    """


class StoppedEarly(Exception):
    """A run reached a limit that the user set, such as `max_steps`. The message says how to resume it."""


def check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of `names` that is not `known`, and offer the nearest that is.

    >>> check_known("method", ["jiont"], ["shift", "joint"])
    Traceback (most recent call last):
    artnorm_torch.errors.InputError: unknown method 'jiont'; did you mean 'joint'? Choose from shift, joint
    """
    for name in names:
        if name in known:
            continue
        choices = ", ".join(list(known)[:CHOICES_SHOWN]) + (", …" if len(known) > CHOICES_SHOWN else "")
        nearest = difflib.get_close_matches(str(name), list(known), n=1)
        advice = f"did you mean {nearest[0]!r}? Choose from" if nearest else "choose from"
        raise InputError(f"unknown {what} {name!r}; {advice} {choices}")
