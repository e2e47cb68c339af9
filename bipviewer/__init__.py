"""Dictionary learning of sparse, localized image features, and a desktop explorer for it."""

import lazy_loader

from bipviewer.source import source_digest as _source_digest

__version__ = "0.2.0"
# Of the code that makes a sweep's figures. Taken now, since an update may change the files later.
__source_digest__ = _source_digest("core", "data", "runs", "experiments")

# The names are listed in __init__.pyi and load on first use, so importing this is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
