"""Lets the tests of windows, commands and cohorts share one run of each slow step on each input.

They analyse the same few scans hundreds of times, in many processes. Python imports this file into
each, because conftest.py puts its folder on PYTHONPATH. A result is reused only for the very same
arguments and number of threads, and only within one run of the tests.
"""

import functools
import os
import pickle
import sys
from importlib.machinery import PathFinder
from pathlib import Path

# Names the folder of results. Without it, every step runs.
VARIABLE = "KINSCAN_TESTS_REMEMBER_IN"
STEPS = {
    "engine.brain.align.normalisation": ["normalise"],
    "engine.demo.chest": ["synthetic_chest"],
    "engine.lung.anatomy.lobes": ["find_lobes"],
    "engine.lung.anatomy.mask": ["lung_mask"],
    "engine.lung.follow_up.alignment": ["align"],
    "engine.lung.method": ["LungMethod.bag"],
    "engine.registration.deformable": ["register"],
    "engine.registration.references": ["meet"],
}


def _feed(digest, value):
    """Hash what a value holds. Callbacks, such as that of progress, change no result."""
    import numpy as np

    if isinstance(value, np.ndarray):
        digest.update(f"{value.dtype}{value.shape}".encode())
        digest.update(value.tobytes())
    elif isinstance(value, dict | list | tuple):
        digest.update(f"[{len(value)}".encode())
        for item in value.items() if isinstance(value, dict) else value:
            _feed(digest, item)
    elif names := getattr(value, "__dataclass_fields__", None):
        _feed(digest, {name: getattr(value, name) for name in names})
    elif type(value).__name__ == "LungMethod":
        _feed(digest, (value.settings, value.recipe, value.vocabulary))
    elif not callable(value):
        digest.update(pickle.dumps(value))


def remembered(step):
    @functools.wraps(step)
    def once(*arguments, **options):
        if not os.environ.get(VARIABLE):
            return step(*arguments, **options)
        from xxhash import xxh3_128

        from engine.compute.threads import thread_count

        _feed(digest := xxh3_128(), (arguments, options, thread_count()))
        path = Path(os.environ[VARIABLE], f"{step.__name__}-{digest.hexdigest()}")
        if path.exists():
            return pickle.loads(path.read_bytes())
        result = step(*arguments, **options)
        draft = path.with_suffix(f".{os.urandom(4).hex()}")
        try:
            draft.write_bytes(pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
            draft.replace(path)
        except OSError:  # Some tests take the disk away.
            draft.unlink(missing_ok=True)
        return result

    return once


class Finder:
    """Wraps a module's steps when it is imported, so that no process imports more than it would."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name not in STEPS:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_wrap(module):
            execute(module)
            for step in STEPS[name]:
                *owners, attribute = step.split(".")
                owner = functools.reduce(getattr, owners, module)
                setattr(owner, attribute, remembered(getattr(owner, attribute)))

        spec.loader.exec_module = execute_and_wrap
        return spec


if not any(getattr(finder, "__name__", "") == "Finder" for finder in sys.meta_path):
    sys.meta_path.insert(0, Finder)
