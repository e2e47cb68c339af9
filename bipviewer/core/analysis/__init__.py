"""What learned features are like: their form, their use, and how they describe one sample."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
