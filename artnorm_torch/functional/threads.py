"""Sharing work that frees the interpreter, such as a kernel or decoding audio, among as many threads as torch has."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def in_threads(work: Callable[[Any], Result], tasks: Sequence[Any]) -> list[Result]:
    """The result of `work` on each task, in order.

    Each thread, this one too, takes the next task when it is free, so a thread that is slow to start delays nothing.
    """
    results: dict[int, Result] = {}
    numbers = list(range(len(tasks)))
    waiting = iter(numbers)

    def take_tasks() -> None:
        try:
            for number in waiting:
                results[number] = work(tasks[number])
        finally:
            numbers.clear()  # after an error or an interrupt, the other threads stop too

    helpers = [_pool(os.getpid()).submit(take_tasks) for _ in range(min(torch.get_num_threads(), len(tasks)) - 1)]
    take_tasks()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[number] for number in range(len(tasks))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked one has none of its parent's threads. numba's own pool would abort there."""
    return ThreadPoolExecutor(os.cpu_count(), "artnorm")
