"""Many runs, spread over workers and kept as they finish."""
