"""The time of a call, and the time and peak memory of a command with its workers."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

FEATLAB = str(Path(sys.executable).with_name("featlab"))


class Measurement(NamedTuple):
    seconds: float
    peak: int
    """Resident bytes, summed over processes, so shared libraries count once for each."""
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.peak / 1e6:,.0f} MB"


def time_call(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure_command(command, **environment):
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, env=os.environ | environment)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in processes))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measurement(seconds, peak, output.read())
