"""Is this data plausible? One set of rules, for `artnorm inspect` and for the fits. `rules` runs them all."""
