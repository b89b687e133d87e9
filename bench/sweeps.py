"""Merged intensities against the truth, on every sweep of a recipe file; prints a Markdown table.

Without an argument it takes the referee's own recipes, and sets them beside DIALS's recorded scores.
"""

import argparse
import json
import os
import tempfile
import tomllib
from pathlib import Path

from common import REFEREE, Json, harker, print_header, print_row, referee, referee_json


def planted_findings(recipe: Json) -> dict[str, bool]:
    """For each finding that a recipe can plant, whether this one does."""
    return {
        "ice_rings": "ice" in recipe,
        "extra_lattice": "second_lattice" in recipe,
        "twinning": "twin_fraction" in recipe,
        "axis_reversed": "reversed_axis" in recipe,
        "beam_centre_moved": recipe.get("beam_error", 0) > 4,
        "frames_rejected": "blank" in recipe,
    }


def describe_findings(codes: set[str], recipe: Json) -> str:
    planted = planted_findings(recipe)
    found = [code if planted.get(code, True) else f"UNPLANTED:{code}" for code in sorted(codes)]
    missed = [f"MISSED:{code}" for code, is_planted in planted.items() if is_planted and code not in codes]
    return " ".join(found + missed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="?", type=Path, default=REFEREE.parent / "sweeps.toml")
    parser.add_argument("--only", nargs="+", help="names of recipes")
    arguments = parser.parse_args()
    os.environ["REFEREE_RECIPES"] = str(arguments.recipes.resolve())
    dials = json.loads((REFEREE.parent / "dials-scores.json").read_text())
    print_header(
        "sweep",
        "s",
        "point group",
        "complete",
        "least `cc_true`",
        "`r_true` over DIALS's: worst, mean",
        "worst `bias`",
        "`z_spread`",
        "findings",
    )
    for name, recipe in tomllib.loads(arguments.recipes.read_text()).items():
        if arguments.only and name not in arguments.only:
            continue
        sweep = Path(referee("sweep", name)[-1])
        with tempfile.TemporaryDirectory() as folder:
            run = harker(Path(folder), "run", sweep / "frames", "--resolution", recipe["d_edge"])
            warnings = {each["code"] for each in run.report["findings"] if each["level"] == "warning"}
            findings = describe_findings(warnings, recipe)
            score = (
                referee_json(
                    "score", "merged", run.folder / "merged.mtz", sweep / "truth.mtz", recipe["d_edge"]
                )
                if run.status == 0
                else {}
            )
        if not score.get("cell_matches"):
            print_row([name, f"{run.seconds:.1f}", "WRONG CELL" if score else "FAILED", *[""] * 5, findings])
            continue
        ratios = [
            ours / theirs
            for ours, theirs in zip(score["r_true"], dials.get(name, {}).get("r_true", []), strict=False)
        ]
        print_row(
            [
                name,
                f"{run.seconds:.1f}",
                "true" if score["same_point_group"] else f"WRONG: {score['space_group']}",
                f"{score['completeness']:.3f}",
                f"{min(score['cc_true']):.3f}",
                f"{max(ratios):.2f}, {sum(ratios) / len(ratios):.2f}" if ratios else "",
                f"{max(score['bias'], key=abs):.3f}",
                f"{min(score['z_spread']):.2f} to {max(score['z_spread']):.2f}",
                findings,
            ]
        )


if __name__ == "__main__":
    main()
