"""`trunkline demo`, run as a person runs it."""

import re
import subprocess
import sys
import time

import httpx

from tests.demo.shop import ADA, Data
from tests.support.servers import free_port

TRUNKLINE = [sys.executable, "-m", "trunkline"]


class Demo(Data):
    def __init__(self, folder):
        super().__init__(folder)
        self._port, self._log = free_port(), folder / "output.txt"
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self):
        command = [*TRUNKLINE, "demo", "--port", str(self._port), "--data", str(self.folder)]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + 240
        while "Ctrl-C" not in (output := self._log.read_text()):
            assert self._process.poll() is None and time.monotonic() < deadline, output
            time.sleep(0.1)
        self.services = {
            name: int(pid) for name, pid in re.findall(r"(\S+) +http\S+ +\(process (\d+)", output)
        }

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def call(self, path, body=None, user=ADA):
        headers, method = {"Trunkline-Sample-User": user.email}, "POST" if body else "GET"
        return httpx.request(
            method, self.url + path, json=body, headers=headers, timeout=120, trust_env=False, verify=False
        )

    def ask(self, message, *expected, user=ADA, after=None):
        """The turn, once it is known to have used just these agents and tools."""
        body = {"message": message} | ({"thread_id": after["thread_id"]} if after else {})
        turn = self.call("/api/chat", body, user).raise_for_status().json()
        used = {f"{call['agent']}.{tool}" for call in turn["calls"] for tool in call["tools"]}
        assert used == set(expected), turn["reply"]
        return turn

    def reply(self, message, *expected, **options):
        return self.ask(message, *expected, **options)["reply"]
