"""Figures. Each function returns a matplotlib `Figure`, and needs no screen."""
