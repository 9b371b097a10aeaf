"""Articulation from audio alone (MIMICRI)."""

__all__: list[str] = []
