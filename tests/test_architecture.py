import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import artnorm_torch as an

PACKAGE = Path(an.__file__).parent
LAYERS = [
    "errors",
    "functional",
    "data",
    "features",
    "checks",
    "normalization",
    "inversion",
    "storage",
    "evaluation",
    "plots",
    "training",
    "integrations",
    "cli",
]
RANK = {name: rank for rank, name in enumerate(LAYERS)}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                package, *rest = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if package == "artnorm_torch":
                    yield rest[0]


def test_imports_point_one_way():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), layer)
        for path in PACKAGE.rglob("*.py")
        for layer in imported_layers(path)
    }
    assert ("cli", "training") in edges
    assert not {(user, used) for user, used in edges if user != used and RANK[used] >= RANK[user]}


def loaded_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    )


def test_the_public_names_load_no_framework():
    loaded = loaded_after("from artnorm_torch import *")
    assert "torch" in loaded
    assert not loaded & {"lightning", "hydra", "tensorboard", "matplotlib", "transformers"}


def test_help_loads_not_even_torch():
    assert "torch" not in loaded_after("from artnorm_torch.cli import main; sys.argv = ['artnorm', '--help']; main()")


def test_a_torchaudio_that_does_not_match_names_the_fix(tmp_path):
    (tmp_path / "torchaudio.py").write_text("raise OSError('undefined symbol')")
    result = subprocess.run(
        [sys.executable, "-c", "from artnorm_torch import Track"], cwd=tmp_path, capture_output=True
    )
    assert result.stderr.strip().endswith(b"pip install --upgrade --force-reinstall torch torchaudio")


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP has this setting")
@pytest.mark.parametrize(("chosen", "spins"), [({}, 1000), ({"OMP_WAIT_POLICY": "PASSIVE"}, 0)])
def test_a_commands_idle_threads_give_way_to_other_runs(tmp_path, chosen, spins):
    usual = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-c", "from artnorm_torch.cli import main; main()", "inspect"]
    result = subprocess.run(
        command, cwd=tmp_path, env=usual | chosen | {"OMP_DISPLAY_ENV": "VERBOSE"}, capture_output=True
    )
    assert f"GOMP_SPINCOUNT = '{spins}'".encode() in result.stderr
