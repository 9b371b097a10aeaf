import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

import artnorm_torch as an
from artnorm_torch.cli.overrides import for_hydra
from artnorm_torch.cli.schema import compare, normalize


@pytest.mark.parametrize(
    "name", ["Zoë B", "2027_01_03", "1.10", "Nan", "true", "O'Neil (2)", "a=b", "JW1[12]/*", "语料"]
)
def test_names_stay_as_typed(name):
    one, several = OverridesParser.create().parse_overrides(
        [*for_hydra([f"source={name}"], normalize.Config), *for_hydra([f"+test.item=[{name},b]"], compare.Config)]
    )
    assert (one.value(), several.value()) == (name, [name, "b"])


@pytest.mark.parametrize(
    "option",
    [
        "source='Zoë, B'",
        "source=F1,M1",
        "source=null",
        "source=range(1,3)",
        "register=[a.B,c.D],[a.B]",
        "extend=${now:%Y}/x",
        "method.ridge=1e-3",
        "~trainer.devices",
    ],
)
def test_hydras_own_grammar_is_left_alone(option):
    assert for_hydra([option], normalize.Config) == [option]


def test_a_command_as_people_type_it(artnorm, simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    an.write_track("Zoë (new)/1_2.csv", simulated[0].track)
    an.save(an.Normalizer(an.ClassicalProcrustes(), simulated[0].track.markers, "1_2", "B", "classical"), "model")
    options = ["normalizer=model", "input=~/Zoë (new)", "--config-dir", ".", "speaker=1_2", "output=2027_01"]
    artnorm("apply", *options, "inverse=no")
    assert (tmp_path / "2027_01/1_2.csv").is_file()
    with pytest.raises(SystemExit, match="exists"):
        artnorm("apply", *options, "overwrite=no")
