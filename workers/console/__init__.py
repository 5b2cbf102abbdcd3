"""The read-only page that the monitor serves."""
