import re
import runpy
import sys
from pathlib import Path

import torch

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "ctc.py")


def test_a_tiny_run_trains_the_codebook(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--speakers=2", "--sentences=2", "--steps=5"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    printed = capsys.readouterr().out
    figures = re.findall(r"codebook\.(?:centroids|means): last gradient (\S+), moved by (\S+)", printed)
    assert len(figures) == 2 and all(float(figure) > 0 for pair in figures for figure in pair)
    assert re.search(r"Phone error rate .* [\d.]+%", printed)


def test_the_error_rate_counts_edits_after_collapsing_repeats_and_blanks():
    class Fixed(torch.nn.Module):
        def forward(self, waveforms):
            return torch.eye(4)[torch.tensor([[0, 1, 1, 0, 1, 3, 3]])], torch.tensor([7])

    assert runpy.run_path(EXAMPLE)["phone_error_rate"](Fixed(), [(None, torch.tensor([1, 1, 2, 3]))]) == 0.25
