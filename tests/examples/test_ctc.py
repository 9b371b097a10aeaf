import re
import runpy
import sys
from pathlib import Path

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "ctc.py")


def test_a_tiny_run_on_simulated_speech(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--speakers=2", "--sentences=2", "--student-steps=2", "--steps=3"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert re.search(r"Phone error rate on an unseen simulated speaker: [\d.]+%", capsys.readouterr().out)
