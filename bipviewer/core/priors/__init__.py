"""What a dictionary learner pays for, beside its error: its codes and its features."""
