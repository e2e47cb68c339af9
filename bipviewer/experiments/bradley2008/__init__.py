"""The experiments of Bradley and Bagnell (2008)."""
