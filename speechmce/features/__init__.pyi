from .augment import Augmentation as Augmentation
from .cepstra import PRESETS as PRESETS
from .cepstra import FrontEnd as FrontEnd
from .cmvn import Moments as Moments
from .cmvn import normalise as normalise
from .extractor import Extractor as Extractor
from .extractor import extract as extract
