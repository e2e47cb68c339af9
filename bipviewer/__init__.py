"""A desktop explorer for learning sparse, localized image features."""

__version__ = "0.1.0"
