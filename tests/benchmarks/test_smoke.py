import re
import subprocess
import sys


def test_a_benchmark_gets_right_replies_and_prints_its_figures(pytestconfig):
    command = [sys.executable, "benchmarks/alone.py", "--only", "fan-out", "--seconds", "0"]

    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert re.search(r"^\| Five agents at once( +\| [\d.]+){3} ", run.stdout, re.MULTILINE)


def test_the_token_benchmark_gets_right_replies_from_a_hub_that_forgets_nothing(pytestconfig):
    command = [sys.executable, "benchmarks/tokens.py", "--only", "8", "--peers", "trunkline"]

    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    assert re.search(r"^\| 8 agents +\| 40 +(\| [\d.]+ +){3}\|", run.stdout, re.MULTILINE)
