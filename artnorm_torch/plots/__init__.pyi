from .animation import animate_mouth as animate_mouth
from .utterance import plot_utterance as plot_utterance
