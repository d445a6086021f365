"""Summarizes a job's files in other processes, here or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace

from gpuwhy.answers.ranks.digest import RankDigest, summarize
from gpuwhy.support.errors import GpuwhyError

Outcome = list[RankDigest] | str
_MOST_PROCESSES = 8  # each holds a whole trace
_CONNECT_SECONDS = 20
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def outcome_of(file: str, range_name: str | None) -> Outcome:
    try:
        return summarize(file, range_name)
    except Exception as error:  # whatever it is, the other ranks are still worth reporting
        if os.environ.get("GPUWHY_DEBUG"):
            raise
        return f"{file} could not be analyzed: {error!r}. Set GPUWHY_DEBUG=1 to see where."


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            pickle.dump(outcome_of(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def locally(files: Sequence[str], range_name: str | None) -> Iterator[tuple[str, Outcome]]:
    """In any order. A multiprocessing pool would run the caller's script again, and lose every rank with one worker."""
    if len(files) == 1:
        yield files[0], outcome_of(files[0], range_name)
        return
    workers: dict[int, subprocess.Popen[bytes]] = {}

    def ask(file: str) -> tuple[str, Outcome]:
        if (me := threading.get_ident()) not in workers:
            command = [sys.executable, "-c", _SERVE, *sys.path]
            workers[me] = subprocess.Popen(command, bufsize=-1, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        worker = workers[me]
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(pickle.dumps((file, range_name)))
            worker.stdin.flush()
            return file, pickle.load(worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            _stop(workers.pop(me))
            return file, _died_on(file)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = ThreadPoolExecutor(min(cores, _MOST_PROCESSES))
    try:
        yield from (future.result() for future in as_completed([threads.submit(ask, file) for file in files]))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(workers.values()):
            _stop(worker)


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _died_on(file: str) -> str:
    return f"{file} ended the process that read it, perhaps for lack of memory. Try it alone."


def on_cluster(files: Sequence[str], range_name: str | None, scheduler: str) -> Iterator[tuple[str, Outcome]]:
    """The workers read the files themselves, under the same paths. Dask repeats the work of one that dies."""
    try:
        import distributed
    except ImportError as error:
        raise GpuwhyError("--scheduler needs Dask. Install it with `pip install distributed`.") from error
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GpuwhyError(
            f"No Dask scheduler answers at {scheduler}. Check the address, as in tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise GpuwhyError(f"{scheduler} has no workers. Start some with `dask worker {scheduler}`.") from error
        futures = {client.submit(outcome_of, os.path.abspath(file), range_name, pure=False): file for file in files}
        for future in distributed.as_completed(futures, loop=client.loop):
            file = futures[future]
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = _died_on(file)
            except Exception as error:
                raise GpuwhyError(f"The cluster failed: {error!r}. Its workers need this release of gpuwhy.") from error
            if isinstance(outcome, str):
                yield file, outcome.replace(os.path.abspath(file), file)
            else:
                yield file, [replace(summary, file=file) for summary in outcome]
