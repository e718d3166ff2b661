"""A real Ray cluster on loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HOME

from tests.conftest import PROGRAMS

# Ray binds to loopback alone, and reports no statistics.
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "disabled",
    "RAY_memory_monitor_refresh_ms": "0",  # Other work on the machine would get its workers killed.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "OMP_NUM_THREADS": "1",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def ray_head(cpus, gpus=0):
    """Its address, process and folder. CPUs and GPUs are only declared, and a worker has one thread."""
    port = free_port()
    options = f"--head --block --port {port} --num-cpus {cpus} --num-gpus {gpus} --include-dashboard=false"
    with (
        pytest.MonkeyPatch.context() as patch,
        # Ray's socket paths must be short.
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        for name, value in LOCAL.items():
            patch.setenv(name, value)
        # Without this file in its home, the head asks the metadata addresses of clouds where it runs.
        (Path(folder) / "ray_bootstrap_config.yaml").write_text("{}")
        log, storage = (
            Path(folder) / "start.log",
            ["--object-store-memory", "100000000", "--temp-dir", folder],
        )
        with log.open("w") as output:
            process = subprocess.Popen(
                [PROGRAMS / "ray", "start", *options.split(), *storage],
                stdout=output,
                stderr=output,
                env={**os.environ, "PYTHONUNBUFFERED": "1", "HOME": folder, "HF_HOME": HF_HOME},
            )
        try:
            while "Ray runtime started" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"127.0.0.1:{port}", process.pid, Path(folder)
        finally:
            process.terminate()
            process.wait()
