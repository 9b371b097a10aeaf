"""The papers' protocols, with their scores and statistics."""
