"""From a problem to pointwise torch functions of jets."""
