"""Which pictures some sources hold."""
