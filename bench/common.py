"""What the benchmarks share: running Harker and the referee, and printing tables."""

import json
import os
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HARKER = ROOT / "build/bin/harker"
REFEREE = Path(os.environ.get("HARKER_REFEREE", ROOT.parent / "shared/referee")) / "referee"
DATA = Path(os.environ.get("HARKER_TEST_DATA", ROOT.parent / "shared/data"))

Json = dict[str, Any]


@dataclass
class Run:
    folder: Path
    status: int
    seconds: float
    cpu_seconds: float
    peak_gb: float

    @property
    def report(self) -> Json:
        result: Json = json.loads((self.folder / "report.json").read_text())
        return result


def harker(folder: Path, *arguments: object) -> Run:
    start = time.perf_counter()
    child = subprocess.Popen([HARKER, *map(str, arguments), "--quiet", "-o", folder])
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    return Run(folder, child.returncode, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def referee(*arguments: object) -> list[str]:
    """The lines that it prints."""
    return subprocess.check_output([REFEREE, *map(str, arguments)], text=True).splitlines()


def referee_json(*arguments: object) -> Json:
    result: Json = json.loads(referee(*arguments)[-1])
    return result


def search_models(case: str) -> list[str]:
    return [word for path in referee("search", case) for word in ("--model", path)]


def case_file(case: str, stem: str) -> Path:
    return next((DATA / "structures" / case).glob(f"{stem}.*"))


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row("---" for _ in titles)
