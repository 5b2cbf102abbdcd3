"""Base models and the stacker. scikit-learn is imported only to fit: serving reads arrays."""
