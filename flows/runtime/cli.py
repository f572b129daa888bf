"""From a flow's options model to its command line and exit status."""

import argparse
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from flows.runtime.options import Options
from flows.runtime.session import Session, run_flow
from pdm_core.errors import InputError, TrialError

FlowOptions = TypeVar("FlowOptions", bound=Options)
Model = TypeVar("Model", bound=BaseModel)


def main(name: str, model: type[FlowOptions], body: Callable[[FlowOptions, Session], None]) -> None:
    """Run `body` as the Prefect flow `name`, with options from the command line."""
    with command():
        run_flow(name, parse(name, model, sys.argv[1:]), body)


@contextmanager
def command() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, and end with one line on bad input."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    logging.raiseExceptions = False  # or Prefect prints each log line that its server cannot take
    try:
        yield
    except (InputError, OSError, TrialError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted; the same command resumes where this one stopped", file=sys.stderr)
        sys.exit(130)
    finally:
        gc.freeze()  # the collections at exit would take half a second, to free nothing of use


def parse(name: str, model: type[Model], arguments: list[str]) -> Model:
    """Required fields are positional; the others are flags."""
    parser = argparse.ArgumentParser(
        f"python -m flows.{name}",
        description=model.__doc__,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    spelling = {}
    for key, field in model.model_fields.items():
        spelling[key] = key.upper() if field.is_required() else "--" + key.replace("_", "-")
        if field.is_required():
            parser.add_argument(key, metavar=spelling[key], help=field.description)
        elif field.annotation is bool:
            parser.add_argument(
                spelling[key], dest=key, action="store_true", help=field.description
            )
        else:
            choices = (
                get_args(field.annotation) if get_origin(field.annotation) is Literal else None
            )
            default = "" if field.default is None else f" (default: {field.default})"
            parser.add_argument(
                spelling[key], dest=key, choices=choices, help=f"{field.description}{default}"
            )
    try:
        return model(**vars(parser.parse_args(arguments)))
    except ValidationError as error:
        first = error.errors()[0]
        where = f"{spelling[str(first['loc'][0])]} {first['input']}: " if first["loc"] else ""
        raise InputError(where + first["msg"].removeprefix("Value error, ")) from None
