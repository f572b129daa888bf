"""Prefect flows on Dask. Each module runs as `python -m flows.NAME`."""

import os
import signal
import sys

# While `python -m flows.NAME` is importing, Ctrl-C has nothing to stop and needs no traceback.
if sys.argv[:1] == ["-m"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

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
