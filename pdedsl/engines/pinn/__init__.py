"""The network engine. It sees compiled blocks, and never sympy or a particular equation."""
