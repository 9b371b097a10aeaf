"""Hydra configs, installed as `artnorm_torch.conf`."""
