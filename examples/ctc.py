"""Train a small Conformer with CTC on an articulatory front end, and score it on a simulated speaker it never heard.

python examples/ctc.py [--filterbanks 40] [--freeze] [--seed 1]
"""

import argparse
from copy import deepcopy

import torch
import torchaudio
from torch import Tensor, nn

import artnorm_torch as an
from artnorm_torch.integrations import AsrFeatures

BLANK, STRIDE, WIDTH, BATCH = 0, 4, 64, 16
Example = tuple[Tensor, Tensor]  # a waveform and its phones' numbers


class Recognizer(nn.Module):
    def __init__(self, features: AsrFeatures, classes: int) -> None:
        super().__init__()
        self.features = features
        self.subsample = nn.Conv1d(features.dims, WIDTH, 2 * STRIDE + 1, STRIDE, padding=STRIDE)
        self.conformer = torchaudio.models.Conformer(WIDTH, 4, 2 * WIDTH, 2, depthwise_conv_kernel_size=7, dropout=0.1)
        self.output = nn.Linear(WIDTH, classes)

    def forward(self, waveforms: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Log probabilities (B, T, classes) and their lengths."""
        lengths = torch.tensor([len(waveform) for waveform in waveforms])
        frames, lengths = self.features(nn.utils.rnn.pad_sequence(waveforms, batch_first=True), lengths)
        frames, lengths = self.conformer(self.subsample(frames.mT).mT, (lengths - 1) // STRIDE + 1)
        return self.output(frames).log_softmax(-1), lengths


def simulate(speakers: int, sentences: int, seed: int) -> tuple[list[Example], list[Example], int]:
    """Training examples, test examples from one more speaker, and the number of classes. No sentence is said twice."""
    corpus = an.load_corpus("simulated", speakers=speakers + 1, sentences=(speakers + 1) * sentences, seed=seed)
    utterances = [
        utterance
        for index, speaker in enumerate(corpus.speakers)
        for utterance in corpus.select(speaker=speaker, group=corpus.groups[index :: speakers + 1])
    ]
    spoken = [[label.text for label in utterance.labels if label.text != "sil"] for utterance in utterances]
    numbers = {phone: number for number, phone in enumerate(sorted(set().union(*spoken)), BLANK + 1)}
    examples = [
        (utterance.waveform, torch.tensor([numbers[phone] for phone in phones]))
        for utterance, phones in zip(utterances, spoken, strict=True)
    ]
    return examples[:-sentences], examples[-sentences:], len(numbers) + 1


def train(model: Recognizer, examples: list[Example], steps: int) -> None:
    fitted = list(model.features.parameters())
    fresh = [parameter for name, parameter in model.named_parameters() if not name.startswith("features.")]
    # The front end starts from a good solution, so it takes smaller steps.
    optimizer = torch.optim.AdamW([{"params": fresh}, {"params": fitted, "weight_decay": 0.0}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=[5e-3, 1e-3], total_steps=steps)
    model.train()
    for step in range(1, steps + 1):
        waveforms, phones = zip(*(examples[index] for index in torch.randperm(len(examples))[:BATCH]), strict=True)
        scores, lengths = model(list(waveforms))
        counts = torch.tensor([len(row) for row in phones])
        loss = nn.functional.ctc_loss(scores.transpose(0, 1), torch.cat(phones), lengths, counts, BLANK)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


@torch.no_grad()
def phone_error_rate(model: Recognizer, examples: list[Example]) -> float:
    """Substitutions, insertions and deletions over the phones spoken, with greedy decoding."""
    errors = 0
    for waveform, phones in examples:
        best = model.eval()([waveform])[0][0].argmax(-1).unique_consecutive()
        errors += torchaudio.functional.edit_distance(best[best != BLANK].tolist(), phones.tolist())
    return errors / sum(len(phones) for _, phones in examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speakers", type=int, default=12, help="how many to train on")
    parser.add_argument("--sentences", type=int, default=30, help="how many each speaker says")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--filterbanks", type=int, default=0, help="log-mel channels to join to the paths")
    parser.add_argument("--freeze", action="store_true", help="keep the front end as it was fitted")
    parser.add_argument("--seed", type=int, default=0, help="of the speakers, the sentences and the training")
    options = parser.parse_args()
    torch.manual_seed(options.seed)

    training, test, classes = simulate(options.speakers, options.sentences, options.seed)
    frontend = an.fit_frontend([waveform for waveform, _ in training], sample_rate=16000, dims=12)
    before = deepcopy(frontend.mimicri.codebook)
    model = Recognizer(AsrFeatures(frontend, options.filterbanks, normalize=True, freeze=options.freeze), classes)
    train(model, training, options.steps)

    for name, parameter in model.features.frontend.mimicri.codebook.named_parameters():
        gradient = 0.0 if parameter.grad is None else parameter.grad.norm().item()
        moved = (parameter - before.get_parameter(name)).norm().item()
        print(f"codebook.{name}: last gradient {gradient:.2g}, moved by {moved:.2g}")
    print(f"Phone error rate on an unseen simulated speaker and sentences: {phone_error_rate(model, test):.1%}")


if __name__ == "__main__":
    main()
