from dataclasses import replace

import pytest

import artnorm_torch as an


@pytest.fixture(scope="session")
def edited():
    """A copy of a corpus in which one speaker's (or everyone's) positions, tracks or other fields are changed."""

    def edit(corpus, who=None, positions=lambda p: p, track=lambda t: t, **fields):
        def changed(utterance):
            moved = replace(utterance.track, positions=positions(utterance.track.positions.clone()))
            values = {name: value(utterance) if callable(value) else value for name, value in fields.items()}
            return replace(utterance, track=track(moved), **values)

        return an.Corpus([changed(u) if who in (None, u.speaker) else u for u in corpus])

    return edit
