"""Checks unmerged.mtz with cctbx and DIALS, on measured files and ray-traced frames; prints tables.

The statistics of report.json are set beside iotbx.merging_statistics, and spots are predicted from
the batch headers alone. The exit status is 1 if any figure is beyond its tolerance.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from common import DATA, Json, harker, print_header, print_row, referee

MEASURED = [
    "gamma/HKLOUT_unmerged.mtz",
    "hypf/hypf_unmerged.mtz",
    "lysozyme/HEWL_unmerged.mtz",
    "cysteine/dials_scaled.mtz",
    "edna/XDS_ASCII.HKL.gz",
    "small-molecule/integrate.hkl.gz",
]
# The halves of CC1/2 are drawn at random; the others differ only by rounding.
TOLERANCES = {
    "observations": 0,
    "unique": 0,
    "completeness": 0.001,
    "i_over_sigma": 0.01,
    "r_merge": 0.0002,
    "r_meas": 0.0002,
    "r_pim": 0.0002,
    "cc_half": 0.01,
}
FURTHEST_DEG = 0.1
FURTHEST_PX = 1


def check(folder: Path, *frames: Path) -> Json:
    lines = referee("run", "python", Path(__file__).with_name("merging_check.py"), folder, *frames)
    result: Json = json.loads(lines[-1])
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", nargs="*", default=["quick", "triclinic"], help="the referee's recipes")
    inputs = {name.split("/")[0]: DATA / "unmerged" / name for name in MEASURED}
    inputs |= {name: Path(referee("sweep", name)[-1]) / "frames" for name in parser.parse_args().sweeps}
    agrees = True
    predictions = {}
    print_header("input", *(f"`{key}`, and iotbx's" for key in TOLERANCES))
    for name, path in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            ours = harker(Path(folder), "run", path).report["merge"]
            theirs = check(Path(folder), *([path] if path.is_dir() else []))
        print_row([name, *(f"{ours[key]:g}, {theirs[key]:g}" for key in TOLERANCES)])
        agrees &= all(abs(ours[key] - theirs[key]) <= limit for key, limit in TOLERANCES.items())
        if "from_rot_deg" in theirs:
            predictions[name] = theirs

    columns = {
        "from_rot_deg": ("`ROT`, degrees", FURTHEST_DEG),
        "from_xy_px": ("`XDET YDET`, pixels", FURTHEST_PX),
        "from_spots_deg": ("DIALS's spots, degrees", None),
        "from_spots_px": ("DIALS's spots, pixels", FURTHEST_PX),
    }
    print_header("median distance of predictions from", *(title for title, _ in columns.values()))
    for name, found in predictions.items():
        print_row([name, *(found.get(key, "") for key in columns)])
        agrees &= all(found.get(key, 0) <= limit for key, (_, limit) in columns.items() if limit)
    sys.exit(not agrees)


if __name__ == "__main__":
    main()
