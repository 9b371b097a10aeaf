"""The papers' protocols, their statistics and their plots."""
