"""Recordings: their types, files, cleaning and audio features."""
