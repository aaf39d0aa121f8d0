"""Time each path against its baseline on one thread, keep the raw results, and rewrite docs/performance.md."""

import argparse
import importlib
import json
import os
import re
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path

import torch as th

from benchmarks.speed import table
from benchmarks.speed.harness import Case, measure
from sb3_pref.compute.products import has_bf16

HERE = Path(__file__).parent
RESULTS = HERE.parent / "results" / "speed"
PAGE = HERE.parents[1] / "docs" / "performance.md"


def describe_machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unnamed processor"]
    bf16 = "with" if has_bf16(th.device("cpu")) else "without"
    return f"{processor[0]} {bf16} bf16, one thread, torch {th.__version__}, SB3 {version('stable-baselines3')}"


def run_case(case: Case, area: str, position: int) -> dict:
    started, load = time.perf_counter(), os.getloadavg()[0]
    runs = [measure(case, size) for size in case.sizes]
    return {
        "order": [area, position],
        "against": case.against,
        "target": case.target,
        "machine": describe_machine(),
        "load_average": round(load, 2),
        "took_seconds": round(time.perf_counter() - started, 1),
        "runs": runs,
    }


def run_area(area: str, only: list[str], save: bool) -> tuple[int, int]:
    """Run the area's chosen cases, going on after a failure. Returns how many were chosen and how many failed."""
    chosen = failed = 0
    for position, case in enumerate(importlib.import_module(f"benchmarks.speed.cases_{area}").CASES):
        if only and area not in only and case.name not in only:
            continue
        chosen += 1
        try:
            result = run_case(case, area, position)
        except Exception:
            traceback.print_exc()
            failed += 1
            continue
        print(f"{case.name} ({result['took_seconds']} s)", *table.rows(result), sep="\n", flush=True)
        if save:
            (RESULTS / f"{case.name}.json").write_text(json.dumps(result) + "\n")
    return chosen, failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="names of cases or of areas")
    parser.add_argument("--no-save", action="store_true", help="print the results and change no file")
    arguments = parser.parse_args()
    th.set_num_threads(1)
    RESULTS.mkdir(parents=True, exist_ok=True)

    areas = sorted(path.stem.removeprefix("cases_") for path in HERE.glob("cases_*.py"))
    if arguments.only and set(arguments.only) <= set(areas):  # spares importing the others
        areas = arguments.only
    chosen, failed = map(sum, zip(*(run_area(area, arguments.only, not arguments.no_save) for area in areas)))
    if not chosen:
        sys.exit(f"No case or area is named {' or '.join(arguments.only)}. The areas: {', '.join(areas)}.")
    if not arguments.no_save:
        results = [json.loads(path.read_text()) for path in RESULTS.glob("*.json")]
        table.replace_block(PAGE, "speed", table.render(sorted(results, key=lambda result: result["order"])))
    if failed:
        sys.exit(f"{failed} of {chosen} cases failed; the table keeps their earlier results.")


if __name__ == "__main__":
    main()
