"""Reads a file or in-memory data into a `Table`, by inferring a `Schema` or by applying one."""
