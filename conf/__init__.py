"""Hydra configs, installed as `artnorm_torch.conf`. Hydra imports this to find them, which registers their schemas."""

import sys

if "hydra" in sys.modules:
    from artnorm_torch.cli.settings import register_schemas

    register_schemas()
