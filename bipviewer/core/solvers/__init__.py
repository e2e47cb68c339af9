"""Minimizers: of the codes for given features, and of the features for given codes."""
