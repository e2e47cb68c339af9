"""The main view: cards, plots and the table."""
