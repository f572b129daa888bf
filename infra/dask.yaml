# Settings for the workers of a shared Dask cluster:
#   DASK_CONFIG=infra/dask.yaml dask worker tcp://SCHEDULER:8786 --nworkers CORES --nthreads 1
distributed:
  nanny:
    pre-spawn-environ:
      POLARS_MAX_THREADS: 1
      # Keep freed memory for the next training step; see WORKER_ENVIRONMENT in
      # flows/runtime/workers.py, which does the same for the local cluster.
      MALLOC_TRIM_THRESHOLD_: 268435456
      MALLOC_MMAP_THRESHOLD_: 33554432
