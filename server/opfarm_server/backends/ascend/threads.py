"""Threads that live as long as the process, because a thread that has used CANN can take a minute to die."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")
Job = Callable[[], object]

logger = logging.getLogger(__name__)


class Thread:
    """Runs jobs in order."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.post = self._jobs.put
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def call(self, job: Callable[[], T]) -> T:
        outcome: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()

        def run() -> None:
            try:
                outcome.put((job(), None))
            except Exception as error:
                outcome.put((None, error))

        self.post(run)
        result, error = outcome.get()
        if error:
            raise error
        return cast(T, result)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get()()
            except Exception:
                logger.exception("a job for CANN failed")


class Crew:
    """Runs each job at once, on an idle thread or else a new one."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: list[Thread] = []

    def start(self, job: Job) -> None:
        try:
            thread = self._idle.pop()
        except IndexError:
            thread = Thread(self._name)
        thread.post(job)
        thread.post(lambda: self._idle.append(thread))
