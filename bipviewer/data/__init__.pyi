from .dataset import DataInfo as DataInfo
from .dataset import Dataset as Dataset
from .loading import load_dataset as load_dataset
from .settings import DataSettings as DataSettings
