"""What the window shows of the workspace."""
