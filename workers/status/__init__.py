"""A look at one namespace from outside, and what is wrong with it."""
