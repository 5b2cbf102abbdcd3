"""The whole pipeline on one machine, with no Docker or Java."""
