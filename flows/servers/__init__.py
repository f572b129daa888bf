"""The Prefect and MLflow servers. Nothing here imports the rest of ours, so they start quickly."""
