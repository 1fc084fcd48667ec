"""Runs `python -m MODULE` in a process that is forked from one with the libraries and kernels loaded.

Loading them is most of what a process costs in a test. tests/cli, tests/local and tests/deploy start afresh.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.support.preloaded"], on_error="fail")


def _run(command, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    _, _, *sys.argv = command
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


class Forked:
    """As much of `subprocess.Popen` as the tests use. `stdout` and `stderr` are files with a name."""

    def __init__(self, command, env, cwd, stdout, stderr):
        self._process = _CONTEXT.Process(target=_run, args=(command, dict(env), cwd, (stdout.name, stderr.name)))
        self._process.start()
        self._command, self.pid = command, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()
