"""The sides of the `ingest` job. Each is a script that imports only what it needs."""
