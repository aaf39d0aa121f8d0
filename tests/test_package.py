import configparser
import subprocess
import sys
from pathlib import Path

import pytest

import sb3_pref

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "sb3_pref"


def test_every_public_name_resolves():
    assert [name for name in sb3_pref.__all__ if getattr(sb3_pref, name) is None] == []


def test_the_package_and_the_command_line_import_nothing_heavy():
    script = "import sys, sb3_pref.cli; print(*{name.split('.')[0] for name in sys.modules})"
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "mujoco", "metaworld", "dm_control", "starlette", "av", "minari", "ray"} & set(imported)


def test_the_wheel_lists_every_folder():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    files = [p.relative_to(ROOT) for p in PACKAGE.rglob("*.*") if "__pycache__" not in p.parts]
    files += ["sb3_pref" / p.relative_to(ROOT) for p in (ROOT / "zoo_hyperparams").rglob("*.yml")]
    assert {".".join(path.parent.parts) for path in files} == set(config["options"]["packages"].split())


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        *((folder, "rewards queries teachers exploration online offline policies") for folder in ("data", "compute")),
        *((folder, "online offline policies") for folder in ("rewards", "queries", "teachers", "exploration")),
        ("online", "offline"),
        ("offline", "online"),
    ],
)
def test_imports_follow_the_flow_of_data(folder, forbidden):
    for path in (PACKAGE / folder).rglob("*.py"):
        assert not [name for name in forbidden.split() if f"from sb3_pref.{name}" in path.read_text()], path
