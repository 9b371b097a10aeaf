"""What the examples in docstrings may take for granted."""

import pytest
import torch

import artnorm_torch as an


@pytest.fixture(autouse=True)
def docstring_examples(request, doctest_namespace):
    """They have `an` and `torch`, and run in an empty folder."""
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(an=an, torch=torch)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
