"""Tasks for the worker's tests, in a module that the worker imports quickly."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from engine.errors import InputError
from gui.worker.process import publish


def echo(value, progress):
    return value


def large_array(progress):
    return np.arange(1_000_000, dtype=np.int32)


def refuse(progress):
    raise InputError("No lungs. Open a chest CT.")


def blunder(progress):
    return 1 / 0


def die(progress):
    os._exit(1)


def linger_with_a_child(progress):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        publish([os.getpid(), pool.submit(os.getpid).result()])
        pool.submit(time.sleep, 600).result()
