"""Throw-away clusters from the PostgreSQL tree that test/tools/with_cluster.sh staged."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

SERVER_USER = "nobody" if os.getuid() == 0 else None


def wait_until(condition, seconds=60):
    """Polls until the condition gives a true value, and returns it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class Cluster:
    def __init__(self, bindir=None):
        self.bindir = Path(bindir or os.environ["DPSYNTH_BINDIR"])
        self.host = Path(tempfile.mkdtemp(prefix="dpsynth."))
        self.host.chmod(0o755)
        self.data = self.host / "data"
        self.log = self.host / "log"
        if SERVER_USER:
            shutil.chown(self.host, SERVER_USER)

    def run(self, program, *arguments, check=True):
        command = [self.bindir / program, *arguments]
        subprocess.run(
            command, check=check, user=SERVER_USER, cwd=self.host, stdout=subprocess.DEVNULL
        )

    def create(self, settings, standby_of=None):
        if standby_of:
            self.run("pg_basebackup", "-h", standby_of.host, "-D", self.data, "-RN", "-c", "fast")
        else:
            flags = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N", "-k"]
            self.run("initdb", "-D", self.data, *flags)
        basics = {"listen_addresses": "", "unix_socket_directories": self.host, "fsync": "off"}
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (basics | settings).items())
        self.start()

    def start(self):
        self.run("pg_ctl", "-D", self.data, "-l", self.log, "-w", "start")

    def stop(self, mode="fast", check=True):
        self.run("pg_ctl", "-D", self.data, "-m", mode, "-w", "stop", check=check)

    def connect(self, **parameters):
        return psycopg.connect(**{"host": str(self.host), "autocommit": True, **parameters})

    def remove(self):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate", check=False)
        shutil.rmtree(self.host)
