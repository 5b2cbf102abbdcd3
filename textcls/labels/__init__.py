"""The label message, which `predict` prints and the worker produces."""
