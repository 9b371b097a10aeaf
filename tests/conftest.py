import os
import sys
from pathlib import Path

import pytest
import torch
from standin import STANDIN, standin_device

import artnorm_torch as an
from artnorm_torch.cli import main

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(params=["standin", pytest.param("cuda", marks=NO_GPU)])
def second_device(request, monkeypatch):
    """A device that is not the host: CUDA, or a stand-in for it. It is also what the commands' "auto" finds."""
    if request.param == "cuda":
        yield torch.device("cuda", 0)
        return
    monkeypatch.setattr(
        "lightning.pytorch.strategies.SingleDeviceStrategy.root_device", property(lambda _: STANDIN), raising=True
    )
    with standin_device() as device:
        yield device


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ARTNORM_TEST_DATA"):
        pytest.skip("ARTNORM_TEST_DATA does not name the folder of real recordings")
    return Path(os.environ["ARTNORM_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def stem_e2va(real_data):
    return an.load_corpus("stem_e2va", real_data / "stem_e2va")


@pytest.fixture(scope="session")
def xrmb_vowels(real_data):
    return an.load_corpus("xrmb_vowels", real_data / "xrmb_vowels")


@pytest.fixture(scope="session")
def simulated():
    """Four simulated speakers (F1, M1, F2, M2) saying twelve sentences, held in memory."""
    corpus = an.load_corpus("simulated", speakers=4, sentences=12)
    return an.Corpus(corpus, corpus.speakers)


@pytest.fixture
def artnorm(tmp_path, monkeypatch):
    """Runs a command in this process, inside `tmp_path`, and returns its run folder. Failures raise SystemExit."""
    monkeypatch.chdir(tmp_path)

    def run(command, *options):
        monkeypatch.setattr(sys, "argv", ["artnorm", command, *map(str, options)])
        main()
        return max(tmp_path.glob(f"outputs/{command}/*"), default=None)

    return run
