from .archive.indexing import index as index
from .decoding.transcriber import Transcriber as Transcriber
from .deploy.export import export as export
from .deploy.server import serve as serve
from .errors import SpeechMCEError as SpeechMCEError
from .features.cepstra import FrontEnd as FrontEnd
from .features.extractor import Extractor as Extractor
from .features.files import extract_files as extract_files
from .io.clips import Clip as Clip
from .io.datasets import read_data as read_data
from .jobs import cluster as cluster
from .mce.gradient_check import check_gradient as check_gradient
from .pipeline.data_check import check as check
from .pipeline.recipes import run_recipe as run_recipe
from .registry import register as register
from .scoring.detections import score as score
from .search.example import search_by_example as search_by_example
from .search.typed import spelled_spotter as spelled_spotter
from .spotting.spotter import Spotter as Spotter
from .spotting.training.enroll import enroll as enroll
from .string_training import train_strings as train_strings
from .words.defaults import train as train
from .words.recognizer import Recognizer as Recognizer

__version__: str
from .features.encoder import Encoder as Encoder
from .features.encoder_weights import load_encoder as load_encoder
