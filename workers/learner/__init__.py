"""Verdicts in, better models out."""
