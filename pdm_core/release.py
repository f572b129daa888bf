"""What must be equal in two processes for them to give the same results."""

import functools
import importlib
import pkgutil
from collections.abc import Iterator

from pdm_core import features, lstm, tasks
from pdm_core.datasets.labels import RULE_VERSION
from pdm_core.trials import Trial

# As in pyproject.toml. Installed metadata would show an upgrade that a running worker has missed.
VERSION = "0.2.0"


@functools.cache
def release() -> dict[str, str]:
    """The package's version, and the version of each piece of code that decides a result."""
    for module in pkgutil.walk_packages(tasks.__path__, f"{tasks.__name__}."):
        importlib.import_module(module.name)
    versions = {
        "bearing-pdm": VERSION,
        "features": features.VERSION,
        "onset rule": RULE_VERSION,
        "trainer": lstm.VERSION,
    } | {
        kind.__name__: kind.version
        for kind in _subclasses(Trial)  # type: ignore[type-abstract]
        if kind.__module__.startswith(tasks.__name__)
    }
    return {name: str(number) for name, number in versions.items()}


def _subclasses(base: type[Trial]) -> Iterator[type[Trial]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
