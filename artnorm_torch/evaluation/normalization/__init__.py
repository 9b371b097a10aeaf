"""Scores and statistics of normalizers."""
