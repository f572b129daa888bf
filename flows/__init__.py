"""Prefect flows on Dask. Each module runs as `python -m flows.NAME`."""

import gc
import os
import signal
import sys

# While `python -m flows.NAME` is importing, Ctrl-C has nothing to stop and needs no traceback.
if sys.argv[:1] == ["-m"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

# Our libraries make a million lasting objects on import. Collecting after every 700, as Python
# does, is a third of the time that a flow, a server or a worker takes to start.
gc.set_threshold(50_000)

# Prefect reads these when it is first imported, here and in every process that we start.
os.environ.update(
    {
        "DO_NOT_TRACK": "1",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Without a server, each Dask worker would otherwise start one of its own.
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    }
)
