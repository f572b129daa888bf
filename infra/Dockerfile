# One image for the servers, the scheduler and the workers, so that all run the same release.
# From the repository's root: docker build -f infra/Dockerfile .
FROM python:3.11-slim-bookworm

# libarchive unpacks the public data sets.
RUN apt-get update \
    && apt-get install -y --no-install-recommends curl libarchive13 \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY deployments /src/deployments
COPY flows /src/flows
COPY pdm_core /src/pdm_core
RUN pip install --no-cache-dir "/src[cluster]" && rm -rf /src
COPY infra/dask.yaml /etc/dask/dask.yaml

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 pdm && install -d -o pdm -g pdm /workspace
USER pdm
WORKDIR /home/pdm
ENV PYTHONUNBUFFERED=1
CMD ["python", "-m", "flows.full", "--workspace", "/workspace"]
