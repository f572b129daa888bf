"""The flows as Prefect deployments. `python -m deployments` serves them."""
