"""The entry point of the installed command."""

import sys
from pathlib import Path

import pytest

from sb3_pref.cli import main

GRID = """
tasks: {swing: {env: Pendulum-v1, steps: 100, budgets: 2}}
methods: {mine: {method: default, callback: {sampler: beside_the_grid.Mine}}}
"""


def test_a_users_part_is_found_in_the_working_folder(in_tmp_path, monkeypatch, capsys):
    Path("grid.yml").write_text(GRID)
    Path("beside_the_grid.py").write_text("from sb3_pref.queries import Sampler\nclass Mine(Sampler): ...\n")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setattr(sys, "argv", ["sb3-pref", "bench", "grid.yml", "--dry-run"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code and "6 runs" in capsys.readouterr().out
