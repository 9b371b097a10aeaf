"""Scores of blind inversion, and the simulations of its paper."""
