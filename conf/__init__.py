"""Hydra configs, installed as `artnorm_torch.conf`. Hydra imports this to find them, which registers their schemas."""

import sys

if "hydra" in sys.modules:  # `load_corpus` reads these files too, and does without Hydra
    from artnorm_torch.cli.settings import register_schemas

    register_schemas()
