"""The whole recipe: distil a student on a corpus's audio, train a small Conformer on it with CTC, and test it.

python examples/ctc.py AN4                                # or a manifest, with --lexicon
python examples/ctc.py AN4 --student frontend.safetensors # one that `artnorm distill` made
python examples/ctc.py                                    # simulated speech, with an MFCC teacher
"""

import argparse
from typing import NamedTuple

import torch
import torchaudio
from torch import Tensor, nn

import artnorm_torch as an
from artnorm_torch.evaluation.recognition.corpus import read_corpus
from artnorm_torch.evaluation.recognition.decoding import BLANK, best_phones, error_rate
from artnorm_torch.integrations import AsrFeatures

RATE = 16000
SCORES_A_SECOND = 25
WIDTH = 64
BATCH = 16


class Example(NamedTuple):
    waveform: Tensor
    phones: list[int]


class Recognizer(nn.Module):
    def __init__(self, features: AsrFeatures, classes: int) -> None:
        super().__init__()
        self.features = features
        self.stride = round(features.frame_rate / SCORES_A_SECOND)
        self.subsample = nn.Conv1d(features.dims, WIDTH, 2 * self.stride + 1, self.stride, padding=self.stride)
        self.conformer = torchaudio.models.Conformer(WIDTH, 4, 2 * WIDTH, 2, depthwise_conv_kernel_size=7, dropout=0.1)
        self.output = nn.Linear(WIDTH, classes)

    def forward(self, waveforms: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Log probabilities (B, T, classes) and their lengths."""
        lengths = torch.tensor([len(waveform) for waveform in waveforms])
        frames, lengths = self.features(nn.utils.rnn.pad_sequence(waveforms, batch_first=True), lengths)
        frames, lengths = self.conformer(self.subsample(frames.mT).mT, (lengths - 1) // self.stride + 1)
        return self.output(frames).log_softmax(-1), lengths


def read(source: str, lexicon: str | None) -> tuple[list[Example], list[Example], int]:
    """A corpus's training examples, those of its test speakers, and the number of classes."""
    corpus = read_corpus(source, lexicon)
    training = [Example(each.segment.read(RATE), corpus.phones(each)) for each in corpus.training]
    test = [Example(each.segment.read(RATE), corpus.phones(each)) for each in corpus.test]
    return training, test, corpus.classes


def simulate(speakers: int, sentences: int, seed: int) -> tuple[list[Example], list[Example], int]:
    """The same of simulated speakers, one more of whom is for the test. No sentence is said twice."""
    corpus = an.load_corpus("simulated", speakers=speakers + 1, sentences=(speakers + 1) * sentences, seed=seed)
    utterances = [
        utterance
        for index, speaker in enumerate(corpus.speakers)
        for utterance in corpus.select(speaker=speaker, group=corpus.groups[index :: speakers + 1])
    ]
    spoken = [[label.text for label in utterance.labels if label.text != "sil"] for utterance in utterances]
    numbers = {phone: number for number, phone in enumerate(sorted(set().union(*spoken)), BLANK + 1)}
    examples = [
        Example(utterance.waveform, [numbers[phone] for phone in phones])
        for utterance, phones in zip(utterances, spoken, strict=True)
    ]
    return examples[:-sentences], examples[-sentences:], len(numbers) + 1


def train(model: Recognizer, examples: list[Example], steps: int) -> None:
    fitted = list(model.features.parameters())
    fresh = [parameter for name, parameter in model.named_parameters() if not name.startswith("features.")]
    # The front end starts from a good solution, so it takes smaller steps.
    optimizer = torch.optim.AdamW([{"params": fresh}, {"params": fitted, "weight_decay": 0.0}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=[5e-3, 1e-4], total_steps=steps)
    model.train()
    for step in range(1, steps + 1):
        waveforms, phones = zip(*(examples[index] for index in torch.randperm(len(examples))[:BATCH]), strict=True)
        scores, lengths = model(list(waveforms))
        counts = torch.tensor([len(row) for row in phones])
        targets = torch.tensor([phone for row in phones for phone in row])
        loss = nn.functional.ctc_loss(scores.transpose(0, 1), targets, lengths, counts, BLANK, zero_infinity=True)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def phone_error_rate(model: Recognizer, examples: list[Example]) -> float:
    """Substitutions, insertions and deletions as a percentage of the phones spoken, with greedy decoding."""
    heard = [best_phones(model.eval()([example.waveform])[0][0]) for example in examples]
    return error_rate(heard, [example.phones for example in examples])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", nargs="?", help="AN4's folder, or a manifest with audio, speaker and text")
    parser.add_argument("--lexicon", help="a file of words, each followed by its phones")
    parser.add_argument("--student", help="a saved front end, to use in place of a new student")
    parser.add_argument("--student-steps", type=int, help="by default they follow the amount of audio")
    parser.add_argument("--steps", type=int, default=600, help="of the recognizer")
    parser.add_argument("--filterbanks", type=int, default=0, help="log-mel channels to join to the paths")
    parser.add_argument("--freeze", action="store_true", help="keep the student as it was distilled")
    parser.add_argument("--speakers", type=int, default=12, help="how many to simulate, with no corpus")
    parser.add_argument("--sentences", type=int, default=30, help="how many each of those says")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)

    if options.corpus:
        training, test, classes = read(options.corpus, options.lexicon)
    else:
        training, test, classes = simulate(options.speakers, options.sentences, options.seed)

    student = options.student
    if student is None:
        audio = [example.waveform for example in training]
        teacher = an.pretrained_tracker() if options.corpus else an.fit_frontend(audio, RATE)
        student = an.distill(teacher, audio, steps=options.student_steps, seed=options.seed)

    model = Recognizer(AsrFeatures(student, options.filterbanks, normalize=True, freeze=options.freeze), classes)
    train(model, training, options.steps)
    speech = "the test speakers" if options.corpus else "an unseen simulated speaker"
    print(f"Phone error rate on {speech}: {phone_error_rate(model, test):.1f}%")


if __name__ == "__main__":
    main()
