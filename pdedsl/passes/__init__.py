"""From a declared problem to its `System`. Each file is one pass, and `lower` runs them."""
