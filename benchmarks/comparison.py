"""The grids behind docs/comparison.md: ``python -m benchmarks.comparison GRID``.

Results go to ``benchmarks/results/grids/GRID``. Runs that have a result there are not repeated.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.table import replace_block
from sb3_pref.benchmark.grid import Grid
from sb3_pref.benchmark.report import write_report
from sb3_pref.benchmark.runner import run_grid

HERE = Path(__file__).parent
RESULTS = HERE / "results" / "grids"
PAGE = HERE.parent / "docs" / "comparison.md"
GRIDS = {"compact": "compact", **{path.stem: path for path in (HERE / "grids").glob("*.yml")}}


def compiled(grid: Grid) -> Grid:
    """The same grid with SAC's gradient step compiled, which is most of a small run's time."""
    faster = {"algo": "benchmarks.compiled_sac.CompiledSAC"}
    return grid.model_copy(
        update={"tasks": {name: task.model_copy(update=faster) for name, task in grid.tasks.items()}}
    )


def rewrite_tables(name: str) -> None:
    """Put the tables of the grid's report into the page."""
    with tempfile.TemporaryDirectory() as scratch:
        report = write_report(RESULTS / name, scratch, against="qpa" if name == "compact" else None).read_text()
    blocks = [block for block in report.strip().split("\n\n")[1:] if not block.startswith("![")]
    blocks = [block for block in blocks if not block.startswith("**Not normalised")]
    replace_block(PAGE, name, "\n\n".join(blocks).replace("## ", "### "))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", choices=GRIDS)
    parser.add_argument("--tables-only", action="store_true", help="start no run")
    arguments = parser.parse_args()
    if not arguments.tables_only:
        run_grid(compiled(Grid.load(GRIDS[arguments.grid])), RESULTS / arguments.grid)
    rewrite_tables(arguments.grid)
