"""Refinement of the measured cases that have a final model and free flags, scored by the referee.

refinement.py shaken [--peer] [CASE...]   from the shaken models, without and with waters, against Servalcat;
                                          --peer runs and times it, where otherwise its recorded scores serve
refinement.py deposited [CASE...]         from the deposited models
refinement.py searched [CASE...]          from the search models, after molecular replacement
refinement.py ligands [CASE...]           the ligand's rank among the blobs, and its fit
"""

import argparse
import csv
import json
import math
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import gemmi

import ligands
from common import (
    DATA,
    HARKER,
    ROOT,
    Run,
    case_file,
    harker,
    print_header,
    print_row,
    referee,
    referee_json,
    search_models,
)

# The referee's R-free for Servalcat 0.4.142. For a twin it is Servalcat's own, which leaves out I < 2 sigma.
RECORDED = {
    "toxd-1dtx": 0.300,
    "rnase-1sar": 0.265,
    "lysozyme-4axt": 0.294,
    "crabp2-1cbs": 0.265,
    "tigar-3dcy": 0.262,
    "thioredoxin-1t00": 0.268,
    "mdm2-4hg7": 0.309,
    "glucosidase-4iid": 0.286,
    "aurora-5orl": 0.316,
    "il1b-1l2h": 0.200,
    "galectin-5xfd": 0.233,
    "ptp1b-7mm1": 0.233,
    "mpro-x0107": 0.303,
    "pdz-1be9": 0.3125,
    "etub-3io0": 0.192,
    "rna-1hr2": 0.276,
    "b2ar-fab-2r4r": 0.262,
    "kcsa-3ifx": 0.3595,
    "myosin-4p7h": 0.289,
    "peptide-1byz": 0.252,
    "fc-receptor-3ay4": 0.299,
    "hmgd-dna-3nm9": 0.288,
    "gb1-5bmg": 0.234,
}
LIGANDS = {"ptp1b-7mm1": "OTA", "crabp2-1cbs": "REA", "mdm2-4hg7": "NUT", "mpro-x0107": "LIG", "demo": "478"}
BLOB_REACH = 2.5  # A, from the centre of the ligand's blob to one of its atoms
WATER_D_MIN = 2.2
MONOMERS = DATA / "monomers"

with (DATA / "structures/cases.tsv").open() as table:
    CASES = {
        row["case"]: row
        for row in csv.DictReader(table, delimiter="\t")
        if row["has_free_flags"].startswith("yes") and "NO FINAL MODEL" not in row["traits"]
    }


def is_twin(case: str) -> bool:
    return "TWINNED" in CASES[case]["traits"]


def refine(folder: Path, case: str, model: object, *options: object) -> Run:
    return harker(folder, "refine", case_file(case, "data"), "--model", model, *options)


def referee_r_free(model: Path, case: str) -> float:
    return float(referee_json("score", "refined", model, case_file(case, "data"))["r_free"])


def r_free(run: Run, case: str) -> float:
    """The referee knows no twins."""
    own = float(run.report["refinement"]["r_free"])
    return own if is_twin(case) else referee_r_free(run.folder / "refined.cif", case)


def servalcat(case: str) -> tuple[float, float]:
    """R-free and seconds."""
    result = referee_json("servalcat", case, *(["--twin"] if is_twin(case) else []))
    if not is_twin(case):
        return result["score"]["r_free"], result["seconds"]["total"]
    cache = Path(os.environ.get("REFEREE_CACHE", Path.home() / ".cache/harker-referee"))
    summary = json.loads((cache / "servalcat" / case / "refined_stats.json").read_text())[-1]["data"][
        "summary"
    ]
    return summary.get("R1free", summary.get("Rfree")), result["seconds"]["total"]


def rms_z(model: Path) -> tuple[float, float]:
    command = ["gemmi", "rmsz", "--quiet", f"--monomers={MONOMERS}", str(model)]
    found = re.findall(
        r"rmsZ: bond: ([\d.]+), angle: ([\d.]+)",
        subprocess.run(command, capture_output=True, text=True, check=False).stdout,
    )
    return float(found[0][0]), float(found[0][1])


def summarise(what: str, values: list[float], digits: int = 3) -> None:
    if known := [value for value in values if not math.isnan(value)]:
        figures = (f"{value:.{digits}f}" for value in (statistics.median(known), min(known), max(known)))
        print("{}, {} cases: median {}, from {} to {}".format(what, len(known), *figures))


def shaken(work: Path, cases: list[str], run_peer: bool) -> None:
    print_header(
        "case", "d_min, A", "Servalcat", "`--no-waters`", "r.m.s. Z", "default", "s", "GB", "Servalcat, s"
    )
    dry_gaps, wet_gaps, bonds, angles, speed_ups = [], [], [], [], []
    for case in cases:
        start = referee("start", case)[-1]
        peer, peer_seconds = servalcat(case) if run_peer else (RECORDED.get(case, math.nan), math.nan)
        run = refine(work / case, case, start, "--no-waters")
        dry = r_free(run, case)
        bond, angle = rms_z(run.folder / "refined.cif")
        wet = r_free(refine(work / case, case, start), case)
        d_min = float(CASES[case]["d_min"])
        dry_gaps.append(dry - peer)
        wet_gaps.append(wet - peer if d_min < WATER_D_MIN else math.nan)
        bonds.append(bond)
        angles.append(angle)
        speed_ups.append(peer_seconds / run.seconds)
        figures = [f"{peer:.3f}", f"{dry:.3f}", f"{bond:.2f}, {angle:.2f}", f"{wet:.3f}"]
        costs = [f"{run.seconds:.2f}", f"{run.peak_gb:.2f}", f"{peer_seconds:.1f}"]
        print_row([f"`{case}`", d_min, *(text.replace("nan", "not run") for text in figures + costs)])
    print()
    summarise("R-free less Servalcat's, without waters", dry_gaps)
    summarise(f"The same by default, at better than {WATER_D_MIN} A", wet_gaps)
    summarise("r.m.s. Z of bonds", bonds, 2)
    summarise("r.m.s. Z of angles", angles, 2)
    summarise("Servalcat's time over Harker's", speed_ups, 0)


def deposited(work: Path, cases: list[str]) -> None:
    """A model whose R-free is no higher than its R-work was not refined against these flags."""
    print_header("case", "R-work before", "R-free before", "R-free after", "change")
    changes = []
    for case in cases:
        final = case_file(case, "final")
        run = refine(work / case, case, final)
        own = run.report["refinement"]
        before = referee_json("score", "refined", final, case_file(case, "data"))
        if is_twin(case):
            before = {"r_work": own["r_work_start"], "r_free": own["r_free_start"]}
        after = r_free(run, case)
        changes.append(after - before["r_free"])
        figures = (before["r_work"], before["r_free"], after)
        print_row([f"`{case}`", *(f"{value:.3f}" for value in figures), f"{changes[-1]:+.3f}"])
    print()
    summarise("Change of R-free", changes)


def searched(work: Path, cases: list[str]) -> None:
    """R factors are Harker's own, since a placement may be in another indexing than the data."""
    print_header("case", "identity, %", "R-free as placed", "R-work", "R-free")
    for case in cases:
        if CASES[case]["search_model_kind"] == "none":
            continue
        own = harker(work / case, "run", case_file(case, "data"), *search_models(case)).report.get(
            "refinement"
        )
        figures = (
            [f"{own[key]:.3f}" for key in ("r_free_start", "r_work", "r_free")] if own else ["not placed"]
        )
        print_row([f"`{case}`", CASES[case]["search_identity_percent"], *figures])


def ligand_row(work: Path, case: str) -> list[object]:
    if case == "demo":
        subprocess.run([ROOT / "examples/demo", HARKER, work / case], check=True, capture_output=True)
        final, results = ROOT / "examples/1hpv.pdb", work / case / "results"
        arguments = [results / "merged.mtz", "--model", results / "placed.cif"]
    else:
        final = case_file(case, "final")
        start = case_file(case, "search") if case == "ptp1b-7mm1" else Path(referee("start", case)[-1])
        arguments = [case_file(case, "data"), "--model", start]
    dictionary = next((DATA / "structures" / case).glob("ligand.*"), work / f"{case}.cif")
    if not dictionary.exists():
        dictionary.write_text(ligands.dictionary_text(ligands.deposited(final, LIGANDS[case])))
    run = harker(work / f"{case}-fit", "refine", *arguments, "--ligand", dictionary)
    refined = gemmi.read_structure(str(run.folder / "refined.cif"))
    truth = ligands.beside(refined, final, LIGANDS[case])
    distances = [
        ligands.distance_to(truth, gemmi.Position(*blob["xyz"]), refined.cell) for blob in run.report["blobs"]
    ]
    rank = next((i + 1 for i, distance in enumerate(distances) if distance < BLOB_REACH), "none")
    if "ligand_fits" not in run.report:
        return [rank]
    best = run.report["ligand_fits"][0]
    fitted = gemmi.read_structure(str(run.folder / "ligand-fit.cif"))[0][0][0]
    errors = (f"{value:.2f}" for value in ligands.rms_distances(truth, fitted, refined.cell))
    return [rank, best["blob"], best["correlation"], *errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["shaken", "deposited", "searched", "ligands"])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_intermixed_args()
    os.environ["CLIBD_MON"] = str(MONOMERS)
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "shaken":
            shaken(Path(folder), options.cases or list(CASES), options.peer)
        elif options.part == "deposited":
            deposited(Path(folder), options.cases or list(CASES))
        elif options.part == "searched":
            searched(Path(folder), options.cases or list(CASES))
        else:
            print_header(
                "case", "rank of its blob", "fitted into", "correlation", "r.m.s. by name, A", "by element"
            )
            for case in options.cases or LIGANDS:
                print_row([f"`{case}`", *ligand_row(Path(folder), case)])


if __name__ == "__main__":
    main()
