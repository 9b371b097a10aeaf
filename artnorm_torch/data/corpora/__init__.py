"""Corpora on disk: data configs, folders, manifests and lists of audio."""
