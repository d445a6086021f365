"""The workers that digest a job's files: processes on this machine, or a Dask cluster."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from gpuwhy.answers.ranks.digest import RankDigest, digests_of
from gpuwhy.support.errors import GpuwhyError

# A file gives the digests of its ranks, or a sentence that says why it is left out.
Outcome: TypeAlias = list[RankDigest] | str
_MOST_PROCESSES = 8  # Each holds a whole trace in memory.
_CONNECT_SECONDS = 20  # A cluster that is still starting gets this long, and a wrong address costs no more.
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def outcome_of(file: str, range_name: str | None) -> Outcome:
    try:
        return digests_of(file, range_name)
    except Exception as error:  # Whatever it is, the other ranks are still worth reporting.
        if os.environ.get("GPUWHY_DEBUG"):
            raise
        return f"{file} could not be analyzed: {error!r}. Set GPUWHY_DEBUG=1 to see where."


def serve() -> None:
    """Act as a local worker: answer each pickled request on standard input with a pickled outcome."""
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # Anything printed would otherwise corrupt the answers.
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            file, range_name = pickle.load(sys.stdin.buffer)
            pickle.dump(outcome_of(file, range_name), answers)
            answers.flush()


def locally(files: Sequence[str], range_name: str | None) -> Iterator[tuple[str, Outcome]]:
    """Yield each file with its outcome, in the order in which they finish.

    A multiprocessing pool will not do: it runs the caller's script again, and loses every rank if one worker dies.
    """
    if len(files) == 1:
        yield files[0], outcome_of(files[0], range_name)
        return
    worker_of_thread: dict[int, subprocess.Popen[bytes]] = {}

    def ask_own_worker(file: str) -> tuple[str, Outcome]:
        thread = threading.get_ident()
        if thread not in worker_of_thread:
            worker_of_thread[thread] = _start_worker()
        try:
            return file, _ask(worker_of_thread[thread], file, range_name)
        except (EOFError, OSError, pickle.UnpicklingError):
            _stop(worker_of_thread.pop(thread))
            return file, _died_on(file)

    threads = ThreadPoolExecutor(min(_usable_cores(), _MOST_PROCESSES))
    try:
        futures = [threads.submit(ask_own_worker, file) for file in files]
        for future in as_completed(futures):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in list(worker_of_thread.values()):
            _stop(worker)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-c", _SERVE, *sys.path]
    return subprocess.Popen(command, bufsize=-1, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _ask(worker: "subprocess.Popen[bytes]", file: str, range_name: str | None) -> Outcome:
    assert worker.stdin and worker.stdout
    worker.stdin.write(pickle.dumps((file, range_name)))
    worker.stdin.flush()
    outcome: Outcome = pickle.load(worker.stdout)
    return outcome


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _died_on(file: str) -> str:
    return f"{file} ended the process that read it, perhaps for lack of memory. Try it alone."


def on_cluster(files: Sequence[str], range_name: str | None, scheduler: str) -> Iterator[tuple[str, Outcome]]:
    """Yield each file with its outcome, in the order in which a cluster finishes them.

    The workers read the files themselves, under the same paths. Dask repeats the work of a worker that dies.
    """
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
            yield file, _as_spelt(file, outcome)


def _as_spelt(file: str, outcome: Outcome) -> Outcome:
    """Put the user's spelling of a file in place of the absolute path that a cluster was given."""
    if isinstance(outcome, str):
        return outcome.replace(os.path.abspath(file), file)
    return [replace(digest, file=file) for digest in outcome]
