"""The ``sb3-pref`` command. Each subcommand imports what is heavy only when it runs."""

import os
import sys

import typer

from sb3_pref.cli.bench import bench
from sb3_pref.cli.demo import demo
from sb3_pref.cli.fit import fit
from sb3_pref.cli.label import label
from sb3_pref.cli.labels import labels
from sb3_pref.cli.offline import offline
from sb3_pref.cli.report import report
from sb3_pref.cli.train import train
from sb3_pref.errors import PreferenceError

app = typer.Typer(
    help="Preference-based reinforcement learning for Stable-Baselines3.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(train)
for command in (label, fit, offline, bench, report):
    app.command()(command)
app.add_typer(labels, name="labels")


def main() -> None:
    # Users name their own parts and envs by module. Last on the path, the working folder hides no installed package.
    sys.path.append(os.getcwd())
    try:
        app(prog_name="sb3-pref")
    except PreferenceError as error:
        sys.exit(f"Error: {error}")
