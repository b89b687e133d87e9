"""Harker beside DIALS and Servalcat, from frames to refined structure; prints Markdown tables.

Needs the referee and the measured data (HARKER_REFEREE, HARKER_TEST_DATA). Each peer is run and timed here,
which takes about a quarter of an hour on two cores; nothing else should be running.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from common import (
    DATA,
    REFEREE,
    Run,
    case_file,
    harker,
    print_header,
    print_row,
    referee,
    referee_json,
    search_models,
)

SWEEPS = ["quick", "thaumatin", "lysozyme-cbf"]


def recipe_of(sweep: Path) -> tuple[str, float]:
    recipe = json.loads((sweep / "truth.json").read_text())["recipe"]
    return recipe["case"], recipe["d_edge"]


def reduction(work: Path, run_peers: bool) -> None:
    print_header(
        "sweep",
        "DIALS, s",
        "Harker, s",
        "ratio",
        "peak, GB",
        "`r_true` over DIALS's: worst, mean",
        "`cc_anomalous_true` (DIALS)",
    )
    recorded = json.loads((REFEREE.parent / "dials-scores.json").read_text())
    for name in SWEEPS:
        sweep = Path(referee("sweep", name)[-1])
        _, d_edge = recipe_of(sweep)
        dials = (
            referee_json("dials", name)
            if run_peers
            else {"seconds": {"total": float("nan")}, "score": recorded[name]}
        )
        # The middle of three runs, with the frames in the page cache as they were for DIALS's last step.
        runs = [harker(work / name, "run", sweep / "frames", "--resolution", d_edge) for _ in range(3)]
        run = sorted(runs, key=lambda each: each.seconds)[1]
        score = referee_json("score", "merged", run.folder / "merged.mtz", sweep / "truth.mtz", d_edge)
        ratios = [
            ours / theirs for ours, theirs in zip(score["r_true"], dials["score"]["r_true"], strict=True)
        ]
        peer_seconds = dials["seconds"]["total"]
        print_row(
            [
                name,
                peer_seconds,
                f"{run.seconds:.2f}",
                f"{peer_seconds / run.seconds:.0f}",
                f"{run.peak_gb:.2f}",
                f"{max(ratios):.2f}, {sum(ratios) / len(ratios):.2f}",
                f"{score['cc_anomalous_true']:.2f} ({dials['score']['cc_anomalous_true']:.2f})",
            ]
        )


def print_solution(name: str, run: Run, case: str | None) -> None:
    report = run.report
    judged = "no final model"
    if case and run.status == 0:
        score = referee_json("score", "placed", run.folder / "refined.cif", case_file(case, "final"))
        judged = "correct" if score["correct"] else "WRONG"
    refinement = report.get("refinement", {})
    print_row(
        [
            name,
            f"{run.seconds:.1f}",
            report["crystal"]["space_group"],
            report["placement"]["verdict"],
            report["placement"].get("copies"),
            judged,
            *(f"{refinement.get(key, float('nan')):.3f}" for key in ("r_work", "r_free")),
        ]
    )


def whole_job(work: Path) -> None:
    print_header("input", "s", "space group", "verdict", "copies", "referee", "R-work", "R-free")
    for name in SWEEPS:
        sweep = Path(referee("sweep", name)[-1])
        case, _ = recipe_of(sweep)
        print_solution(
            f"frames of {name}", harker(work / name, "run", sweep / "frames", *search_models(case)), case
        )
    for case in ("rnase-1sar", "lysozyme-4axt"):
        print_solution(case, harker(work / case, "run", case_file(case, "data"), *search_models(case)), case)
    gamma = DATA / "unmerged/gamma"
    run = harker(
        work / "gamma", "run", gamma / "HKLOUT_unmerged.mtz", "--model", gamma / "gamma_model.pdb.gz"
    )
    print_solution("unmerged/gamma", run, None)


def measured_frames(work: Path) -> None:
    print_header("measured frames", "s", "cell", "indexed", "integrated")
    for name in ("insulin-pilatus300k", "cysteine-pilatus2m"):
        run = harker(work / name, "run", DATA / "frames" / name)
        crystal = run.report["crystal"]
        print_row(
            [
                name,
                f"{run.seconds:.1f}",
                crystal["space_group"][0] + ", " + " ".join(f"{value:.2f}" for value in crystal["cell"]),
                f"{crystal['indexed_fraction']:.0%}",
                sum(sweep["integrated"] for sweep in run.report["sweeps"]),
            ]
        )


def refinement(work: Path, run_peers: bool) -> None:
    print_header("case", "Servalcat, s", "R-free", "Harker, s", "R-free", "with `--no-waters`, s", "R-free")
    for case in ("rnase-1sar", "thioredoxin-1t00"):
        data = case_file(case, "data")
        row: list[object] = [case, "not run", "not run"]
        if run_peers:
            peer = referee_json("servalcat", case)
            row[1:] = [peer["seconds"]["total"], f"{peer['score']['r_free']:.3f}"]
        for options in ([], ["--no-waters"]):
            run = harker(work / case, "refine", data, "--model", referee("start", case)[-1], *options)
            row += [
                f"{run.seconds:.2f}",
                f"{referee_json('score', 'refined', run.folder / 'refined.cif', data)['r_free']:.3f}",
            ]
        print_row(row)


def threads(work: Path) -> None:
    print_header("frames of quick to maps", "s", "files that differ from one thread's")
    frames = Path(referee("sweep", "quick")[-1]) / "frames"
    runs = [
        harker(work / f"threads-{n}", "run", frames, *search_models("toxd-1dtx"), "--threads", n)
        for n in (1, 2)
    ]

    def content(run: Run, name: str) -> object:
        return {**run.report, "seconds": None} if name == "report.json" else (run.folder / name).read_bytes()

    names = [path.name for path in runs[0].folder.iterdir()]
    for count, run in enumerate(runs, start=1):
        different = [name for name in names if content(run, name) != content(runs[0], name)]
        print_row(
            [f"--threads {count}", f"{run.seconds:.1f}", ", ".join(different) or f"none of {len(names)}"]
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--no-peers", action="store_true", help="use DIALS's recorded scores, and time no peer"
    )
    run_peers = not parser.parse_args().no_peers
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        reduction(work, run_peers)
        whole_job(work)
        measured_frames(work)
        refinement(work, run_peers)
        threads(work)
    return 0


if __name__ == "__main__":
    sys.exit(main())
