"""Molecular replacement on the measured cases, scored by the referee.

placement.py [CASE...]               each case with its own search models
placement.py --unrelated [CASE...]   each case with the models of two other proteins
"""

import argparse
import csv
import statistics
import tempfile
from pathlib import Path

from common import DATA, Json, Run, harker, print_header, print_row, referee_json, search_models

CASES = DATA / "structures"
# Models of folds that no other case has.
STRANGERS = (
    ("rnase-1sar", "thioredoxin-1t00", "mdm2-4hg7", "il1b-1l2h", "toxd-1dtx"),
    ("gere", "thaumatin", "pdz-1be9", "galectin-5xfd", "mpro-x0107"),
)


def strangers_for(case: str, index: int) -> list[str]:
    others = ([name for name in names if name != case] for names in STRANGERS)
    return [names[index % len(names)] for names in others]


def score(run: Run, case: str) -> Json:
    model = next(run.folder.glob("*.cif"), None)
    truth = next(path for stem in ("final", "placed") for path in (CASES / case).glob(f"{stem}.*"))
    return referee_json("score", "placed", model, truth) if model else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--unrelated", action="store_true")
    options = parser.parse_args()
    with (CASES / "cases.tsv").open() as table:
        all_cases = [row["case"] for row in csv.DictReader(table, delimiter="\t")]

    titles = ("copies", "LLG", "TF Z", "free LLG", "seconds", "CPU seconds", "GB")
    print_header("case", "model", "verdict", "correct", *titles)
    right, wrong, seconds = 0, 0, []
    pairings = [
        (case, source)
        for case in options.cases or all_cases
        for source in (strangers_for(case, all_cases.index(case)) if options.unrelated else [case])
    ]
    for case, source in pairings:
        with tempfile.TemporaryDirectory() as folder:
            run = harker(Path(folder), "place", next((CASES / case).glob("data.*")), *search_models(source))
            keys = run.report["placement"]
            correct = source == case and score(run, case).get("correct", False)
        right += run.status == 0 and correct
        wrong += run.status == 0 and not correct
        seconds.append(run.seconds)
        figures = [keys.get(key, "") for key in ("copies", "llg", "tfz", "trial_free_llg")]
        costs = [f"{value:.1f}" for value in (run.seconds, run.cpu_seconds, run.peak_gb)]
        print_row([case, source, keys["verdict"], "yes" if correct else "no", *figures, *costs])
    print(f"\n{right} of {len(seconds)} solved and correct, {wrong} wrongly called solved")
    print(f"median {statistics.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
