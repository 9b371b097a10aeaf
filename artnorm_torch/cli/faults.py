"""How a command ends that carried on past bad files."""

from collections.abc import Sequence

from artnorm_torch.errors import InputError


def report_faults(faults: Sequence[str]) -> None:
    """List `faults`, if there are any, and fail."""
    if faults:
        print("Failed:", *faults, sep="\n  ", flush=True)
        raise InputError(faults[0] if len(faults) == 1 else f"{len(faults)} files failed, the first being {faults[0]}")
