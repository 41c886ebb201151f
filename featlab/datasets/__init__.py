"""Sources of training data: synthetic tasks and users' tables."""
