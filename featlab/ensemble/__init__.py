"""The saved model: candidates, cross-validation, stacking and serialization."""
