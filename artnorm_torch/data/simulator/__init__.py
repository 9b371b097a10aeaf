"""A simulated corpus whose audio is computed from its articulation."""


def simulate_corpus(**settings):
    raise NotImplementedError
