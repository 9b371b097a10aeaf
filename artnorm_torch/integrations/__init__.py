"""A front end in other people's stacks: one thin adapter for each ASR toolkit, and features on disk."""

from artnorm_torch.integrations.features import AsrFeatures

__all__ = ["AsrFeatures"]
