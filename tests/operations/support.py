"""Programs, servers and sample records for the tests of this folder."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "helm/jobsizer"
# Only a hung test waits this long.
PATIENCE_S = 90

http = requests.Session()
# Everything here is on loopback, whatever proxy the environment names.
http.trust_env = False


def tool(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run `source .ci/install`"
    return path


def binary():
    """Not named by a JOBSIZER_* variable, which the binary would take for a setting."""
    path = Path(os.environ.get("BINARY", ROOT / "target/debug/jobsizer")).resolve()
    assert path.is_file(), f"{path} is missing: run `cargo build`, or set BINARY"
    return path


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url, **parameters):
    return http.get(url, params=parameters, timeout=PATIENCE_S)


def is_ok(url):
    try:
        return get(url).ok
    except requests.ConnectionError:
        return False


class Server:
    def __init__(self, process, log):
        self.process = process
        self.log = log

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.2)


@contextmanager
def serve(log, *command, env=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        yield Server(process, log)
    finally:
        process.kill()
        process.wait()


def job_ads(task, numbers, end_s=None, **attributes):
    """JSON lines of a CRAB task's successes, which take 10 to 19 minutes and end a minute apart."""
    end_s = int(end_s or time.time())
    ads = []
    for age, number in enumerate(numbers):
        wall_s = 600 + 60 * (number % 10)
        ad = {
            "GlobalJobId": f"schedd.example.org#{number}.0#1",
            "CRAB_ReqName": task,
            "JobStatus": 4,
            "ExitCode": 0,
            "NumJobStarts": 1,
            "QDate": end_s - 60 * age - wall_s - 120,
            "JobCurrentStartDate": end_s - 60 * age - wall_s,
            "EnteredCurrentStatus": end_s - 60 * age,
            "LastRemoteWallClockTime": wall_s,
            "RemoteUserCpu": 3.6 * wall_s,
            "ResidentSetSize_RAW": 1024 * (900 + number % 100),
            "RequestCpus": 4,
            "RequestMemory": 4000,
            "MaxWallTimeMins": 1250,
        }
        ads.append(json.dumps(ad | attributes) + "\n")
    return "".join(ads)
