"""What a worker and `serve` share: the models that they follow, and the answers that these give."""
