"""Recordings: their types, their files and their cleaning."""

import torch

try:
    import torchaudio  # noqa: F401
except (ImportError, OSError, RuntimeError) as error:
    raise ImportError(
        f"torchaudio does not load beside torch {torch.__version__}. Install both from one index: "
        "pip install --upgrade --force-reinstall torch torchaudio"
    ) from error
