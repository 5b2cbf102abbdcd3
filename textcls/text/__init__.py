"""From documents to words."""
