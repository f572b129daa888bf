"""Offer every flow as a deployment on PREFECT_API_URL, and run them one at a time."""

import argparse
import asyncio
import os
import sys
from contextlib import suppress
from typing import Any

from flows.runtime.cli import command
from flows.servers.child import leave, stop_with_parent
from flows.up import SERVING, UpOptions


def main() -> None:
    parser = argparse.ArgumentParser("python -m deployments", description=__doc__)
    parser.add_argument("--for-up", type=UpOptions.model_validate_json, help=argparse.SUPPRESS)
    parser.add_argument(
        "--pool", help="deploy FLOW/POOL to this work pool and be its worker; else serve FLOW/local"
    )
    arguments = parser.parse_args()
    up = arguments.for_up
    if not os.environ.get("PREFECT_API_URL"):
        sys.exit("error: set PREFECT_API_URL to the Prefect server that should list the flows")
    if arguments.pool:
        from deployments.pool import work

        with command():
            work(arguments.pool)
    if up:
        stop_with_parent(lambda: leave(0))
    from deployments.catalog import FLOWS

    # isort: split
    from prefect.runner import Runner

    runner = Runner(limit=1)
    for flow in FLOWS:
        _offer(runner, flow, "local")
    if up:
        _watch(runner, up)
    print(SERVING, flush=True)
    with suppress(KeyboardInterrupt):
        asyncio.run(runner.start())


def _offer(runner: Any, flow: Any, name: str, **settings: Any) -> None:
    from prefect.types.entrypoint import EntrypointType

    by_module = EntrypointType.MODULE_PATH
    runner.add_deployment(flow.to_deployment(name, entrypoint_type=by_module, **settings))


def _watch(runner: Any, up: UpOptions) -> None:
    """Schedule the watched folder as FLOW/watched, in place of what an earlier `up` scheduled."""
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    from deployments.catalog import assess_flow, retune_flow

    for flow, cron in [(assess_flow, up.assess_cron), (retune_flow, up.retune_cron)]:
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            client.delete_deployment(client.read_deployment_by_name(f"{flow.name}/watched").id)
        if up.watch:
            options = {"source": str(up.watch.resolve()), "settle_seconds": up.settle_seconds}
            _offer(runner, flow, "watched", cron=cron, parameters={"options": options})


if __name__ == "__main__":
    main()
