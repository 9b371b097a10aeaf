import copy

import pytest

import artnorm_torch as an


@pytest.fixture(scope="session")
def fitted_frontend(simulated):
    return an.fit_frontend([u.waveform for u in simulated.select(speaker="F1")][:8], 16000)


@pytest.fixture
def frontend(fitted_frontend):
    """Fitted on the first eight sentences of the simulated speaker F1."""
    return copy.deepcopy(fitted_frontend)
