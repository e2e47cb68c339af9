"""What all experiments share: plans, cells and results."""
