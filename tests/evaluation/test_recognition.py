import itertools
import math

import pytest
import soundfile
import torch
from torch.testing import assert_close

import artnorm_torch as an
from artnorm_torch.evaluation.recognition import noises, recognizer
from artnorm_torch.evaluation.recognition.benchmark import Benchmark
from artnorm_torch.evaluation.recognition.corpus import read_corpus, read_lexicon
from artnorm_torch.evaluation.recognition.decoding import WordDecoder, best_phones, error_rate
from artnorm_torch.evaluation.recognition.options import BenchmarkOptions
from artnorm_torch.evaluation.recognition.recognizer import Example, Recognizer, train_recognizer
from artnorm_torch.evaluation.recognition.versions import Versions

LEXICON = {"a": [[1]], "bee": [[2, 2], [2, 3]], "sea": [[3, 1]]}


@pytest.fixture
def manifest(tmp_path):
    for name in "abc":
        soundfile.write(tmp_path / f"{name}.wav", 0.1 * torch.randn(8000), 16000)
    (tmp_path / "lexicon").write_text(";;; a comment\nYES  Y EH S\nNO N OW # another\nNO(2) N AH\nspare X\n")
    (tmp_path / "all.csv").write_text('file,speaker,transcript\na.wav,Ann,"Yes, no."\nb.wav,Bo,no\nc.wav,Cy,YES\n')
    return tmp_path / "all.csv"


def test_errors_are_counted_after_repeats_and_blanks_are_dropped():
    heard = best_phones(torch.eye(4)[[0, 1, 1, 0, 1, 3, 3]])
    assert error_rate([heard, []], [[1, 1, 2, 3], [2]]) == 40


@pytest.mark.parametrize("seed", range(8))
def test_the_decoder_finds_what_trying_every_path_finds(seed):
    torch.manual_seed(seed)
    scores = (3 * torch.randn(5, 4)).log_softmax(1)
    priors = {"a": 1 / 6, "bee": 3 / 6, "sea": 2 / 6}

    def readings(path):
        """Every way to cut a path of classes into words."""
        if not any(path):
            yield []
        for end in range(1, len(path) + 1):
            phones = [phone for phone, _ in itertools.groupby(path[:end]) if phone]
            for word in (word for word in LEXICON if phones in LEXICON[word]):
                yield from ([word, *rest] for rest in readings(path[end:]))

    table = scores.tolist()
    _, best = max(
        (sum(row[step] for row, step in zip(table, path, strict=True)) + sum(math.log(priors[w]) for w in words), words)
        for path in itertools.product(range(4), repeat=5)
        for words in readings(path)
    )
    assert WordDecoder(LEXICON, ["bee", "bee", "sea"])(scores) == best


def test_a_recognizer_scores_an_utterance_alike_alone_and_in_a_batch():
    model = Recognizer(5, 100, 4, 8, 2).eval()
    short, long = torch.randn(23, 5), torch.randn(90, 5)
    assert_close(next(model.scores([lambda: short, lambda: long])), next(model.scores([lambda: short])))


def test_a_recognizer_learns_stops_when_it_gains_no_more_and_keeps_its_best(monkeypatch):
    monkeypatch.setattr(recognizer, "WARM_UP_STEPS", 1)
    monkeypatch.setattr(recognizer, "LEARNING_RATE", 0.05)

    def example():
        phones = torch.randperm(3) + 1
        features = torch.eye(4)[phones].repeat_interleave(3, 0) + 0.1 * torch.randn(9, 4)
        return Example([lambda: features], phones.tolist())

    training, validation = ([example() for _ in range(20)] for _ in range(2))
    model, curve = train_recognizer(Recognizer(4, 25, 4, 8, 1), training, validation, every=5, patience=3)
    assert curve[0] > 0 and curve[-4:].count(0) >= 1 and curve.index(0) == len(curve) - 4
    assert [best_phones(row) for row in model.scores([e.copies[0] for e in validation])] == [
        e.phones for e in validation
    ]


def test_a_manifest_is_split_by_speaker_and_spelled_by_its_lexicon(manifest):
    corpus = read_corpus(manifest, manifest.with_name("lexicon"))
    assert [[each.speaker for each in part] for part in (corpus.training, corpus.validation, corpus.test)] == [
        ["Ann"],
        ["Bo"],
        ["Cy"],
    ]
    assert corpus.phones(corpus.training[0]) == [6, 2, 5, 3, 4]  # of AH EH N OW S Y
    assert (corpus.classes, corpus.lexicon["no"]) == (7, [[3, 4], [3, 1]])


def test_an_aligners_probabilities_are_no_phones(tmp_path):
    (tmp_path / "lexicon").write_text("été\t0.99\t0.1\t1.0\t1.0\te t e\nma m a 3\n", "utf-8")
    assert read_lexicon(tmp_path / "lexicon") == {"été": [["e", "t", "e"]], "ma": [["m", "a", "3"]]}


@pytest.mark.parametrize(
    ("rows", "test", "message"),
    [
        ("a.wav,A,yes\nb.wav,B,maybe\nc.wav,C,no", False, "lacks 1 of the words, such as maybe"),
        ("a.wav,A,yes\nb.wav,B,no", False, "too few speakers"),
        ("a.wav,A,yes\na.wav,B,no", False, "some audio twice"),
        ("a.wav,A,...", False, "line 2 has no words"),
        ("a.wav,A,yes\nb.wav,B,no", True, "A speaks in both"),
    ],
)
def test_a_corpus_that_cannot_be_scored_is_refused(manifest, rows, test, message):
    manifest.write_text(f"audio,speaker,text\n{rows}\n")
    with pytest.raises(an.InputError, match=message):
        read_corpus(manifest, manifest.with_name("lexicon"), manifest if test else None)


def test_an4_is_read_whole(real_data):
    corpus = read_corpus(real_data / "an4")
    parts = (corpus.training, corpus.validation, corpus.test)
    assert [len({each.speaker for each in part}) for part in parts] == [66, 8, 10]
    assert (len(corpus.training) + len(corpus.validation), len(corpus.test)) == (948, 130)
    assert corpus.test[0].words == ["rubout", "g", "m", "e", "f", "three", "nine"]
    assert corpus.lexicon["a"] == [corpus.lexicon["eight"][0][:1]]


def test_versions_are_the_same_each_time_and_at_the_stated_ratio(manifest):
    corpus = read_corpus(manifest, manifest.with_name("lexicon"))
    versions = Versions(16000, corpus.training, noises.SIMULATED, 5)
    clean, *noisy = versions.for_test(corpus.test[0])
    assert [float(20 * (clean.norm() / (each - clean).norm()).log10()) for each in noisy] == pytest.approx(
        [5] * 4, 1e-3
    )
    first, second = (list(versions.for_training(corpus.training[0], 12)) for _ in range(2))
    assert_close(first, second, atol=0, rtol=0)
    assert len({len(copy) for copy in first}) == 3


def test_the_blind_teacher_and_the_student_hear_only_training_speakers(manifest, tmp_path):
    corpus = read_corpus(manifest, manifest.with_name("lexicon"))
    training = [corpus.training[0].segment.read(16000)]
    given = an.fit_frontend([torch.randn(4000)], 16000, dims=2)
    lessons = []
    options = BenchmarkOptions(rows=["student"], seeds=2, shares=[1], copies=1, validate_every=1, patience=1)
    results = Benchmark(corpus, given, lambda *lesson: lessons.append(lesson) or given, 0, options, tmp_path).run(id)
    assert [result["seed"] for result in results] == [seed for _, _, seed in lessons] == [0, 1]
    teacher, audio, _ = lessons[0]
    assert_close([read() for read in audio], training)
    assert_close(teacher.state_dict(), an.fit_frontend(training, 16000, dims=2).state_dict())
