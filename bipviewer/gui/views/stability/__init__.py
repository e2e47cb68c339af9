"""How L1 codes, KL codes and projections follow a changing input."""
