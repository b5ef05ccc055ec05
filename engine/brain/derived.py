"""Keeping what follows from the template and the atlas alone, which is slow to make."""

import pickle
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from xxhash import xxh3_128

import engine
from engine.files import cache_dir, read_cached, write_cached
from resources import FOLDER

Function = TypeVar("Function", bound=Callable[..., Any])
# All the code and data that have a say in what is kept.
ENGINE = Path(engine.__file__).parent
SOURCES = (
    (ENGINE, "brain/**/*.py"),
    (ENGINE, "registration/*.py"),
    (ENGINE, "compute/*.py"),
    (ENGINE, "scans/volume.py"),
    (FOLDER, "brain_*"),
)


def derived(function: Function) -> Function:
    """As `functools.cache`, and in the cache folder too, while the sources stay the same."""

    @cache
    @wraps(function)
    def kept(*flags: bool) -> object:
        path = cache_dir("brain") / "-".join([function.__name__.strip("_"), *map(str, flags)])
        stored, mark = read_cached(path), _mark()
        if stored and stored.endswith(mark):
            return pickle.loads(stored)
        value = function(*flags)
        write_cached(path, pickle.dumps(value) + mark)
        return value

    return cast(Function, kept)


@cache
def _mark() -> bytes:
    mark = xxh3_128(np.__version__.encode())
    for folder, pattern in SOURCES:
        for path in sorted(folder.glob(pattern)):
            mark.update(path.read_bytes())
    return mark.digest()
