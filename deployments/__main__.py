"""Offer every flow as the deployment FLOW/local on PREFECT_API_URL, and run them one at a time."""

import argparse
import os
import sys


def main() -> None:
    argparse.ArgumentParser("python -m deployments", description=__doc__).parse_args()
    if not os.environ.get("PREFECT_API_URL"):
        sys.exit("error: set PREFECT_API_URL to the Prefect server that should list the flows")
    from deployments.catalog import FLOWS

    # isort: split
    from prefect import serve
    from prefect.types.entrypoint import EntrypointType

    by_module = EntrypointType.MODULE_PATH
    serve(*(flow.to_deployment("local", entrypoint_type=by_module) for flow in FLOWS), limit=1)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
