"""Runs training requests in this process, in worker processes or on a Dask cluster."""
