"""What other mouths, rooms and microphones do to speech, done to its mel powers.

That is many times quicker than corrupting the waveform. Every method takes and returns powers (B, T, mels), and treats
each clip in a way of its own.
"""

import torch
from torch import Tensor, nn

from artnorm_torch.features.chance import Chance, as_power

TRACT_RATIO = 1.16  # the largest change in the vocal tract's length
REVERB_SHARE = 0.25
REVERB_SECONDS = (0.15, 0.8)  # to fall by 60 dB
REVERB_DB = (-2.0, 15.0)  # direct sound over reflected
NOISY_SHARE = 0.9
NOISE_DB = (-5.0, 25.0)  # speech over noise
RECORDED_SHARE = 0.5  # of the noise, if the user has recordings of it
BABBLE_SHARE = 0.35  # of the rest
MOST_TALKERS = 5
ODD_SHARE = 0.7  # of the babble is played at another speed, which makes drones and whistles of it
ODD_SPEEDS = (0.4, 5.0)
ODD_PACES = (0.05, 1.0)  # and is slowed further, at the same pitch
CHANNEL_DB = 4.0
NARROW_SHARE = 0.2
TOP_HZ = (3400.0, 7400.0)
BOTTOM_HZ = (0.0, 300.0)


class Corruptions:
    """Corrupts clips at random.

    Args:
        centres: of the mel bands (mels,), in Hz.
        frame_rate: of the powers, in frames a second.
        hiss: the mel powers (N, mels) of some white noise. Noise and echoes take their flicker from it.
        generator: makes every choice.
    """

    def __init__(self, centres: Tensor, frame_rate: float, hiss: Tensor, generator: torch.Generator) -> None:
        self.centres = centres
        self.frame_rate = frame_rate
        self.flicker = hiss / hiss.mean(0)
        self.generator = generator

    def __call__(self, speech: Tensor, recorded: Tensor | None = None) -> Tensor:
        """`speech` with every corruption. `recorded` is as many clips of real noise."""
        speech = self.change_tract(speech)
        speech = self.reverberate(speech)
        speech = self.add_noise(speech, recorded)
        speech = self.change_channel(speech)
        return self.narrow(speech)

    def change_tract(self, speech: Tensor) -> Tensor:
        """Scale all frequencies, as a longer or shorter vocal tract does."""
        return self._scaled(speech, self._chance(speech).ratio(1 / TRACT_RATIO, TRACT_RATIO))

    def reverberate(self, speech: Tensor) -> Tensor:
        """Give some clips an echo that dies away."""
        chosen = self._chance(speech).chosen(REVERB_SHARE).flatten()
        dry = speech[chosen]
        chance = self._chance(dry)
        frames = torch.arange(speech.shape[1])
        delays = (frames[:, None] - frames) / self.frame_rate
        response = as_power(-(60 * delays / chance.uniform(*REVERB_SECONDS)).clamp(0, 120)) * (delays > 0)
        response *= as_power(-chance.uniform(*REVERB_DB)) / response[:, -1:].sum(2, keepdim=True)
        return speech.index_put((chosen,), dry + response @ dry * self._flickers(dry))

    def add_noise(self, speech: Tensor, recorded: Tensor | None = None) -> Tensor:
        """Add random noise, the babble of the other clips, or the `recorded` noise."""
        chance = self._chance(speech)
        is_babble = chance.chosen(BABBLE_SHARE).flatten()
        noise = torch.empty_like(speech)
        noise[is_babble] = self._babble(speech, is_babble.nonzero())
        noise[~is_babble] = self._noise(speech[~is_babble])
        if recorded is not None:
            noise = torch.where(chance.chosen(RECORDED_SHARE), recorded, noise)
        gain = _mean(speech) / _mean(noise).clamp(min=1e-20) * as_power(-chance.uniform(*NOISE_DB))
        return speech + noise * (gain * chance.chosen(NOISY_SHARE))

    def change_channel(self, speech: Tensor) -> Tensor:
        """Colour the sound, as another microphone does."""
        return speech * as_power(CHANNEL_DB * self._chance(speech).curves(speech.shape[2], 8))

    def narrow(self, speech: Tensor) -> Tensor:
        """Cut some clips' highest and lowest frequencies, at most to a telephone's band."""
        chance = self._chance(speech)
        top = TOP_HZ[0] + (TOP_HZ[1] - TOP_HZ[0]) * chance.uniform(0, 1).square()
        low_pass = 1 / (1 + (self.centres / top) ** chance.uniform(20, 100))
        high_pass = 1 / (1 + (chance.uniform(*BOTTOM_HZ) / self.centres) ** 8)
        return speech * torch.where(chance.chosen(NARROW_SHARE), (low_pass * high_pass).clamp(min=1e-10), 1)

    def _noise(self, clips: Tensor) -> Tensor:
        """Noise in the shape of `clips`. Some of it flickers less than hiss does, as a steady sound would."""
        chance = self._chance(clips)
        flickers = 1 + (self._flickers(clips) - 1) * chance.uniform(0, 2).clamp(max=1)
        return flickers * chance.noise_shapes(clips.shape[1], clips.shape[2], self.frame_rate)

    def _babble(self, speech: Tensor, rows: Tensor) -> Tensor:
        """For each of the `rows` (N, 1) of `speech`, a few of the other clips at once, backwards."""
        chance = self._chance(rows)
        _, length, bands = speech.shape
        distances = (torch.arange(len(speech)) - rows) % len(speech)
        talking = (distances > 0) & (distances < chance.uniform(1, MOST_TALKERS + 1)[:, 0])
        babble = (talking.float() @ speech.flatten(1)).unflatten(1, (length, bands))

        is_odd = chance.chosen(ODD_SHARE)
        speeds = torch.where(is_odd, chance.ratio(*ODD_SPEEDS), 1)
        paces = torch.where(is_odd, speeds * chance.ratio(*ODD_PACES), 1)
        frames = (chance.uniform(0, length) - paces * torch.arange(length)[:, None]).floor().long() % length
        babble = self._scaled(babble.gather(1, frames.expand_as(babble)), speeds)
        return babble * as_power(is_odd * chance.colours(bands))

    def _scaled(self, clips: Tensor, ratios: Tensor) -> Tensor:
        """`clips` with their frequencies multiplied by `ratios` (B, 1, 1)."""
        sources = self.centres / ratios[:, 0]
        above = torch.searchsorted(self.centres, sources).clamp(1, len(self.centres) - 1)
        share = ((sources - self.centres[above - 1]) / self.centres.diff()[above - 1]).clamp(0, 1)
        bands = torch.eye(len(self.centres))
        return clips @ bands[above - 1].lerp(bands[above], share[..., None]).mT

    def _flickers(self, clips: Tensor) -> Tensor:
        """Stretches of hiss in the shape of `clips`, with a mean power of 1."""
        starts = torch.randint(len(self.flicker), (len(clips), 1), generator=self.generator)
        return nn.functional.embedding((starts + torch.arange(clips.shape[1])) % len(self.flicker), self.flicker)

    def _chance(self, clips: Tensor) -> Chance:
        return Chance(len(clips), self.generator)


def _mean(clips: Tensor) -> Tensor:
    return clips.mean((1, 2), keepdim=True)
