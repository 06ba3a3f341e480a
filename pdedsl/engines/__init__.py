"""The ways to solve a `System`. No engine imports another."""
