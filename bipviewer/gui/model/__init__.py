"""What is open, selected and under way. It draws nothing."""
