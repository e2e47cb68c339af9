"""Dictionary learning of sparse, localized image features, and a desktop explorer for it."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and load on first use, so importing this takes no time.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
