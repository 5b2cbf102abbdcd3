"""How well a model does on labelled documents: the metrics, and the report."""
