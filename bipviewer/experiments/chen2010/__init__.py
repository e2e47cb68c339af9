"""The experiments of Chen, Swersky, Marlin and de Freitas (2010)."""
