"""Asking a model on Dask workers."""
