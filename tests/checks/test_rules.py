from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
import soundfile
import torch

import artnorm_torch as an
from artnorm_torch.checks.rules import find_problems
from artnorm_torch.checks.speech import Speech
from artnorm_torch.evaluation.comparison import compare
from artnorm_torch.evaluation.inspection import inspect_corpus
from artnorm_torch.features.takes import read_take

NAMELESS = tuple(f"ch{number}" for number in range(1, 8))


def changed(corpus, who, positions=lambda p: p, **fields):
    def change(u):
        return replace(u, track=replace(u.track, positions=positions(u.track.positions), **fields))

    return an.Corpus([change(u) if who in (None, u.speaker) else u for u in corpus], corpus.speakers)


def swap(first, second):
    def swapped(positions):
        positions = positions.clone()
        positions[:, [first, second]] = positions[:, [second, first]]
        return positions

    return swapped


def off_by_one(corpus, who):
    names = sorted({u.item for u in corpus})
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    return an.Corpus(
        replace(u, item=following[u.item], group=following[u.item]) if u.speaker == who else u for u in corpus
    )


def problems(corpus):
    speakers = [
        Speech(name, [read_take(u) for u in corpus.select(speaker=name)], facts.palate)
        for name, facts in corpus.speakers.items()
    ]
    return find_problems(speakers)


@pytest.fixture(scope="module")
def three(simulated):
    return simulated.select(speaker=["F1", "M1", "F2"], item=[f"s00{number}" for number in range(1, 7)])


@pytest.fixture(scope="module")
def neutral(stem_e2va):
    return an.Corpus(stem_e2va.select(item=[f"NE0{number}" for number in range(1, 6)]))


FAULTS = {
    "cm had been read as mm": lambda corpus: changed(corpus, "M1", lambda p: p / 10),
    "um had been read as mm": lambda corpus: changed(corpus, "M1", lambda p: p * 1000),
    "T2 and T3 lie the other way round": lambda corpus: changed(corpus, "M1", swap(3, 4)),
    "0.3 s before the movement.*audio_offset={'M1': -0.3}": lambda corpus: changed(corpus, "M1", start=0.3),
    "0.1 s after the movement.*audio_offset={'M1': 0.1}": lambda corpus: changed(corpus, "M1", start=-0.1),
    "no better than chance": lambda corpus: off_by_one(corpus, "M1"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_every_fit_refuses_a_fault_and_inspect_reports_it(three, cause):
    corpus = FAULTS[cause](three)
    space = an.fit_speaker_space(three.select(speaker=["F1", "F2"]), "zscore")
    fits = [
        lambda **check: an.fit_normalizer(corpus, "M1", "F1", "zscore", **check),
        lambda **check: an.fit_speaker_space(corpus, "zscore", **check),
        lambda **check: compare(corpus.select(speaker=["M1", "F1"]), ["constant"], **check),
        lambda **check: space.add(corpus, "M1", **check),
    ]
    for fit in fits:
        with pytest.raises(an.InputError, match=f"(?=.*M1).*{cause}.*check=False"):
            fit()
        fit(check=False)
    (problem,) = problems(corpus)
    assert problem.speaker == "M1"
    assert problem in inspect_corpus(corpus).problems


def test_the_command_line_is_told_a_key_that_corrects_the_offset(artnorm, three):
    for u in changed(three, "M1", start=0.25):
        an.write_track(f"{u.speaker}/{u.item}.csv", u.track)
        soundfile.write(f"{u.speaker}/{u.item}.wav", u.waveform.numpy(), u.sample_rate)
    rows = [f"{u.speaker},{u.item},{u.speaker}/{u.item}.csv,{u.speaker}/{u.item}.wav" for u in three]
    Path("list.csv").write_text("\n".join(["speaker,item,track,audio", *rows]))
    data = ["data=manifest", "data.root=list.csv"]
    with pytest.raises(SystemExit, match=r"data\.audio_offset\.M1=-0\.25, .*check=false"):
        artnorm("normalize", *data)
    assert (artnorm("normalize", *data, "data.audio_offset.M1=-0.25") / "normalizer.safetensors").exists()


def test_everyone_in_centimetres_is_refused(three):
    assert [problem[:2] for problem in problems(changed(three, None, lambda p: p / 10))] == [
        (name, "wrong unit") for name in three.speakers
    ]


def test_one_file_in_another_unit_is_named(three):
    def shrunk(u):
        return replace(u, track=replace(u.track, positions=u.track.positions / 10))

    corpus = an.Corpus(shrunk(u) if (u.speaker, u.item) == ("F2", "s004") else u for u in three)
    with pytest.raises(an.InputError, match=r"F2's s004: .* cm had been read"):
        an.fit_speaker_space(corpus)


@pytest.mark.parametrize("move", [lambda p: p / 10, lambda p: p + torch.tensor([0, 60]), lambda p: p - 30])
def test_a_palate_in_another_unit_or_frame_is_refused(three, move):
    speakers = three.speakers | {"F1": an.Speaker(palate=move(three.speakers["F1"].palate))}
    assert [problem[:2] for problem in problems(an.Corpus(three, speakers))] == [("F1", "misplaced palate")]


def test_any_swap_of_nameless_channels_in_any_real_speaker_is_found(neutral):
    corpus = changed(neutral, None, markers=NAMELESS[:5])
    corpus = an.Corpus(replace(u, waveform=None) for u in corpus)
    for speaker in corpus.speakers:
        for first, second in combinations(range(5), 2):
            (problem,) = problems(changed(corpus, speaker, swap(first, second)))
            assert (problem.speaker, problem.detail[:11]) == (speaker, f"ch{first + 1} and ch{second + 1}")


@pytest.mark.parametrize("seconds", [-0.5, -0.1, 0.1, 1.0])
def test_a_real_speakers_offset_is_found(neutral, seconds):
    for speaker in neutral.speakers:
        (problem,) = problems(changed(neutral.select(speaker=speaker), speaker, start=seconds))
        assert float(problem.detail.split("': ")[1].split("}")[0]) == pytest.approx(-seconds, abs=0.011)


def test_real_data_passes(stem_e2va, xrmb_vowels, real_data):
    assert not problems(stem_e2va)
    assert not problems(xrmb_vowels)
    for config, folder in {"xrmb": "xrmb", "mocha_timit": "mocha", "hprc": "hprc"}.items():
        assert not problems(an.load_corpus(config, real_data / "formats" / folder))


def test_one_carrier_phrase_under_many_names_passes(stem_e2va):
    for group in stem_e2va.groups[:4]:
        assert not problems(an.Corpus(replace(u, group=u.item) for u in stem_e2va.select(group=group)))


@pytest.mark.parametrize("seed", range(20))
def test_simulated_speakers_pass(seed):
    assert not problems(an.load_corpus("simulated", speakers=2, sentences=1 + seed % 5, seed=seed))


def test_a_child_passes_and_so_does_another_frame(three):
    turn = torch.tensor([[0.8, 0.6], [-0.6, 0.8]])
    assert not problems(an.Corpus(changed(three, "F2", lambda p: 0.55 * p)))
    assert not problems(an.Corpus(changed(three, "F2", lambda p: p @ turn + 100)))


@pytest.mark.parametrize(("who", "names"), [("F1", NAMELESS), (None, ("UL", "LL", "T1", "T2", "T3", "T4", "MNI"))])
def test_a_jaw_on_a_bite_block_stays(three, who, names):
    def blocked(positions):
        return torch.cat([positions[:, :-1], torch.tensor([-5.0, -12.0]).expand(len(positions), 1, 2)], 1)

    corpus = changed(changed(three, who, blocked), None, markers=names)
    assert an.fit_speaker_space(corpus).markers == names


def test_sensors_on_the_head_are_known_by_their_stillness(three):
    def with_head(positions):
        head = torch.tensor([[-90.0, 20.0], [20.0, 60.0]]) + 0.3 * torch.randn(len(positions), 2, 2)
        return torch.cat([positions, head], 1)

    corpus = changed(three, None, with_head, markers=(*three[0].track.markers, "HL", "NO"))
    positions = three[0].track.positions
    torch.testing.assert_close(
        an.fit_speaker_space(corpus)["F1"](positions), an.fit_speaker_space(three)["F1"](positions)
    )
    assert {row["marker"] for row in inspect_corpus(corpus).markers if row["reference"]} == {"HL", "NO"}


def test_a_model_knows_its_range(stem_e2va, neutral, tmp_path):
    an.save(an.fit_normalizer(neutral, "CXY", "DPM"), tmp_path / "model")
    normalizer = an.load(tmp_path / "model")
    track = stem_e2va.select(speaker="CXY", item="NE09")[0].track
    mapped = normalizer.apply_to(track)
    wrong = {
        "cm had been read": replace(track, positions=track.positions / 10),
        "normalized already": mapped,
        "another speaker's": stem_e2va.select(speaker="JJW")[0].track,
    }
    for cause, each in wrong.items():
        with pytest.raises(an.InputError, match=cause):
            normalizer.apply_to(each)
        normalizer.apply_to(each, check=False)
    with pytest.raises(an.InputError, match="not like DPM's"):
        normalizer.apply_to(track, inverse=True)
    slipped = track.positions + torch.tensor([40.0, 0, 0, 0, 0])[:, None]
    assert torch.equal(normalizer.apply_to(replace(track, positions=slipped)).positions[:, 1:], mapped.positions[:, 1:])


def test_calibration_refuses_audio_that_is_out_of_step(three):
    own = three.select(speaker="M1")
    frontend = an.fit_frontend([u.waveform for u in own], 16000, cells=8)
    with pytest.raises(an.InputError, match=r"M1: audio out of step: the sound comes 0\.3 s before"):
        an.calibrate(frontend, changed(own, "M1", start=0.3))


def test_sensors_that_were_only_glued_elsewhere_are_no_swap(three):
    own = three.select(speaker="F1")
    places = torch.cat([u.track.positions for u in own]).mean(0)
    offsets = swap(3, 4)(places[None])[0] - places
    twin = [replace(u, speaker="twin") for u in changed(own, "F1", lambda p: p + offsets)]
    assert not problems(an.Corpus([*own, *twin]))
