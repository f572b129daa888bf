"""Prefect flows on Dask. Each module runs as `python -m flows.NAME`."""
