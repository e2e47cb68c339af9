from .dataset import DataInfo as DataInfo
from .dataset import Dataset as Dataset
from .formats.dictionaries import read_dictionary as read_dictionary
from .labelled import load_labelled as load_labelled
from .loading import load_dataset as load_dataset
from .patches import Patches as Patches
from .settings import DataSettings as DataSettings
from .settings import DictionarySettings as DictionarySettings
