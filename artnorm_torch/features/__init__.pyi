from .encoder import DistilledEncoder as DistilledEncoder
from .names import named_features as named_features
from .pretrained import PretrainedFeatures as PretrainedFeatures
from .spectra import MFCC as MFCC
