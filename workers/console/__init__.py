"""The pages that the monitor serves: the figures, and the review desk."""
