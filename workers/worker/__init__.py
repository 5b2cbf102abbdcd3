"""The worker: documents in, labels out."""
