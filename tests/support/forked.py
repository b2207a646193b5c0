"""`ingest` in a process of its own, forked from one that has done the imports. Those are most of a command's time."""

import multiprocessing
import os
import subprocess
import sys

from ingestion_assets.cli.main import main
from resources.threads import run_in_background

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "ingestion_assets.definitions", "resources.database.dagster_storage"])


def run_forked(command, cwd, env, timeout):
    """Like `subprocess.run`, capturing text through pipes."""
    (stdout, to_stdout), (stderr, to_stderr) = _CONTEXT.Pipe(duplex=False), _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_become_command, args=(command, cwd, env, to_stdout, to_stderr))
    with to_stdout, to_stderr:
        process.start()
    outputs = _read_in_background(stdout), _read_in_background(stderr)
    process.join(timeout)
    if process.exitcode is None:
        process.kill()
        raise subprocess.TimeoutExpired(command, timeout)
    return subprocess.CompletedProcess(command, process.exitcode, *(output.result(timeout) for output in outputs))


def _read_in_background(pipe):
    def read():
        with pipe, open(pipe.fileno(), closefd=False) as file:
            return file.read()

    return run_in_background(read)


def _become_command(command, cwd, env, *pipes):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, pipe in enumerate(pipes, 1):
        with pipe:
            os.dup2(pipe.fileno(), descriptor)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1, errors="backslashreplace")
    sys.argv = list(map(str, command))
    main()
