"""The choices in the recognition benchmark."""

from dataclasses import dataclass, field

from artnorm_torch.errors import InputError, check_known

BASELINE = "filterbanks"
ROWS = (BASELINE, "mfcc_paths", "teacher", "student", "pca", "large")


@dataclass
class BenchmarkOptions:
    """What the benchmark trains and tests.

    Attributes:
        rows: what the recognizer hears. `mfcc_paths` is filterbanks with an MFCC front end's paths. `pca` is as many
            principal components of the teacher's features as it has paths. `large` is filterbanks, with a recognizer
            that has as many weights as the student and the usual one together.
        seeds: how many times each row is trained. Each seed has a student of its own.
        shares: of the training transcripts. The front ends always hear all the training audio.
        blind: replace the teacher's map by one fitted on the training audio, so that no transcript has shaped it.
        scored: "test", or "validation", which leaves the test speakers unseen while you choose settings.
        noises: a folder of recordings to test in: a condition for each file or subfolder.
        noise_db: the ratio of speech to noise in the test.
        copies: of each training utterance, of which the first is clean.
        validate_every: steps.
        patience: a recognizer stops after so many validations that bring no gain.
    """

    rows: list[str] = field(default_factory=lambda: list(ROWS))
    seeds: int = 3
    shares: list[float] = field(default_factory=lambda: [1.0, 0.125])
    blind: bool = True
    scored: str = "test"
    noises: str | None = None
    noise_db: float = 5.0
    copies: int = 16
    validate_every: int = 250
    patience: int = 6

    def __post_init__(self) -> None:
        check_known("row", self.rows, ROWS)
        check_known("part to score", [self.scored], ("test", "validation"))
        for name in ("seeds", "copies", "validate_every", "patience"):
            if getattr(self, name) < 1:
                raise InputError(f"benchmark.{name} must be 1 or more, not {getattr(self, name)}")
        if not self.rows or not self.shares or not all(0 < share <= 1 for share in self.shares):
            raise InputError("the benchmark needs a row, and shares that are above 0 and at most 1")
