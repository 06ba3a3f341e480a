"""From graphs to Lipschitz functions, symbolic in k."""
