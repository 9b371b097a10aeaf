"""`artnorm COMMAND key=value ...`: composes `conf/COMMAND.yaml` with Hydra and calls that module's `run`.

A command's module also lists in `RESULTS` the names of what it writes into its run's folder.
"""

import atexit
import errno
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from artnorm_torch.errors import InputError, StoppedEarly

COMMANDS = {
    "demo": "normalize and invert a simulated corpus; needs no data",
    "inspect": "describe a track file or a corpus, and find its faults",
    "normalize": "fit a map from one speaker to another, or from all into one space",
    "compare": "score every method on every ordered pair of speakers",
    "apply": "run a saved normalizer over files or a corpus",
    "export": "write a corpus as one tidy table, for R or a spreadsheet",
    "invert": "learn articulation from audio alone (MIMICRI)",
    "track": "estimate lip, jaw and tongue movement from audio alone",
    "calibrate": "adapt the tracker to a speaker's own markers, from recordings with tracks",
    "distill": "train a small, quick front end for recognition on your own audio",
    "extract": "write a saved front end's features for audio files",
}
OBJECTS_BETWEEN_COLLECTIONS = 100_000
USAGE = "\n".join(
    [
        "usage: artnorm COMMAND [key=value ...] [--multirun] [--config-dir FOLDER]\n",
        *(f"  {name:<11}{summary}" for name, summary in COMMANDS.items()),
        "\n`artnorm COMMAND --help` lists a command's options. Runs write under ./outputs.",
    ]
)


def main() -> None:
    """The console script. A fault in the input ends it with one line; HYDRA_FULL_ERROR=1 gives the traceback."""
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        print(USAGE)
        return
    # The command stays in sys.argv, from which Lightning starts the other processes of a multi-device run.
    command, *options = sys.argv[1:]
    if command not in COMMANDS:
        sys.exit(f"artnorm: unknown command {command!r}; choose from {', '.join(COMMANDS)}")

    # OpenMP reads this when torch loads. By default idle threads spin so long that runs which share cores all but stop.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")

    # Importing torch makes a million lasting objects, and searching them for garbage took a third of a short run.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    from unittest.mock import patch

    import hydra

    from artnorm_torch.cli.overrides import for_hydra
    from artnorm_torch.cli.settings import register_schemas, schema_of

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the console cannot show must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv
    traceback_wanted = os.environ.get("HYDRA_FULL_ERROR") == "1"

    register_schemas()
    schema = schema_of(command)

    def task(config: Any) -> None:
        sys.argv = arguments
        with _one_line_errors(command, schema, traceback_wanted):
            _run(command, schema, config)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print many lines and exit
    sys.argv = [f"artnorm {command}", *for_hydra(options, schema)]
    try:
        # Python 3.14 checks each help text, and one of Hydra 1.3's is no string.
        with (
            _one_line_errors(command, schema, traceback_wanted),
            patch("argparse.ArgumentParser._check_help", create=True),
        ):
            hydra.main("pkg://artnorm_torch.conf", command, version_base="1.3")(task)()
    finally:
        sys.argv = arguments
        if not traceback_wanted:
            del os.environ["HYDRA_FULL_ERROR"]


def _run(command: str, schema: type, config: Any) -> None:
    from hydra.core.hydra_config import HydraConfig

    from artnorm_torch.cli.run_folder import owning
    from artnorm_torch.cli.settings import read_settings
    from artnorm_torch.data.keys import command_line_keys

    settings = read_settings(config, schema)
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)

    from artnorm_torch.cli.parts import register_classes  # after the settings' checks, which need no torch

    register_classes(settings["register"])
    module = import_module(f"{__name__}.{command}")
    try:
        with owning(folder, getattr(module, "RESULTS", ()), settings, config, hydra), command_line_keys():
            module.run(settings, folder)
    except StoppedEarly as stop:
        print(stop)
    except (OSError, ValueError) as error:
        # TensorBoard's writer names no file, and Lightning's logger raises a ValueError of its own on top.
        cause = error if isinstance(error, OSError | InputError) else error.__cause__
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT) and not cause.filename:
            raise OSError(f"cannot write to {folder}: {cause.strerror}") from error
        raise


@contextmanager
def _one_line_errors(command: str, schema: type, traceback_wanted: bool) -> Iterator[None]:
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    def thread_failed(failure: Any) -> None:
        if traceback_wanted or not isinstance(failure.exc_value, OSError):
            usual(failure)

    # TensorBoard's writer meets a full disk in a thread of its own, and raises it again in this one.
    usual = threading.excepthook
    threading.excepthook = thread_failed
    try:
        yield
    except KeyboardInterrupt:
        print(f"artnorm {command}: interrupted", file=sys.stderr)
        sys.exit(130)
    except (InputError, OSError, ImportError, HydraException, OmegaConfBaseException) as error:
        if traceback_wanted:
            raise
        sys.exit(f"artnorm {command}: {_one_line(error, schema)}")
    finally:
        threading.excepthook = usual


def _one_line(error: Exception, schema: type) -> str:
    from omegaconf.errors import ValidationError

    from artnorm_torch.cli.settings import describe_wrong_value

    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, ValidationError) and not isinstance(error, InputError):
            return describe_wrong_value(schema, cause)
    message = str(error).split("Config search path:")[0].split("full_key:")[0]
    if "hydra/launcher/joblib" in message:
        return 'the joblib launcher is an extra: pip install "artnorm-torch[sweep]"'
    return " ".join(line.strip() for line in message.splitlines() if line.strip())
