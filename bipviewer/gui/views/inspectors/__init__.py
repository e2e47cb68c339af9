"""What a feature is, and how features describe a patch."""
