"""Runs molecular replacement on the measured cases and has the referee score it.

placement.py [CASE...]               each case with its own search models
placement.py --unrelated [CASE...]   each case with the models of another protein
"""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
CASES = SHARED / "data" / "structures"
CLAIMS = ("solved", "already placed")
# Small models of folds that no other case has.
STRANGERS = ("rnase-1sar", "thioredoxin-1t00", "mdm2-4hg7", "il1b-1l2h", "toxd-1dtx")


@dataclass
class Result:
    verdict: str
    correct: bool
    seconds: float
    line: str


def referee(*arguments: str) -> str:
    command = [str(SHARED / "referee" / "referee"), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_case(harker: Path, case: str, model_case: str, out: Path) -> Result:
    command = [str(harker), "place", str(next((CASES / case).glob("data.*"))), "-o", str(out), "--quiet"]
    for model in referee("search", model_case).splitlines():
        command += ["--model", model]
    start, cpu_start = time.perf_counter(), cpu_seconds()
    finished = subprocess.run(command, check=False, capture_output=True, text=True)
    seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu_start
    if finished.returncode not in (0, 1):
        return Result("error", False, seconds, f"{case:18} exit {finished.returncode}: {finished.stderr}")

    placement = json.loads((out / "report.json").read_text())["placement"]
    model_file = next((path for path in (out / "placed.cif", out / "candidate.cif") if path.exists()), None)
    score = {}
    if model_file and model_case == case:
        truth = next(path for name in ("final.*", "placed.*") for path in (CASES / case).glob(name))
        score = json.loads(referee("score", "placed", str(model_file), str(truth)))
    correct = bool(score.get("correct"))
    line = (
        f"{case:18}{placement['verdict']:11}{'correct' if correct else '-':9}{placement.get('copies', 0):6}"
        f"{placement.get('llg', 0):8.0f}{placement.get('tfz', 0):7.1f}{score.get('recall', 0):8.2f}"
        f"{seconds:8.1f}{cpu:8.1f}"
    )
    return Result(placement["verdict"], correct, seconds, line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--unrelated", action="store_true")
    parser.add_argument("--harker", type=Path, default=ROOT / "build" / "bin" / "harker")
    parser.add_argument("--keep", type=Path, help="a folder for the runs' results")
    options = parser.parse_args()
    with (CASES / "cases.tsv").open() as table:
        all_cases = [row["case"] for row in csv.DictReader(table, delimiter="\t")]

    print(f"{'case':18}{'verdict':11}{'score':9}copies     LLG   TF Z  recall  wall s   CPU s")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases or all_cases:
            strangers = [name for name in STRANGERS if name != case]
            model_case = strangers[all_cases.index(case) % len(strangers)] if options.unrelated else case
            results.append(run_case(options.harker, case, model_case, (options.keep or Path(scratch)) / case))
            print(results[-1].line, flush=True)
    claimed = [result for result in results if result.verdict in CLAIMS]
    right = sum(result.correct for result in claimed)
    median = statistics.median(result.seconds for result in results)
    print(f"{right} of {len(results)} solved and correct, {len(claimed) - right} wrongly called solved")
    print(f"median {median:.1f} s")


if __name__ == "__main__":
    main()
