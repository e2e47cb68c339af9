"""Controls and drawings that know nothing of the workspace."""
