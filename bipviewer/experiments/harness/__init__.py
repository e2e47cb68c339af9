"""What all experiments share: plans, results and pages."""
