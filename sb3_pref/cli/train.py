"""``sb3-pref train``: RL Zoo's trainer with the packaged hyperparameter files."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from sb3_pref.errors import SettingError

_HERE = Path(__file__).resolve().parents[1]
#: A wheel holds the files inside the package; a clone, beside it.
HYPERPARAMS = next((folder for p in (_HERE, _HERE.parent) if (folder := p / "zoo_hyperparams").is_dir()), _HERE)


def train(
    context: typer.Context,
    algo: Annotated[str, typer.Option(help="sac, td3, tqc, ppo or dqn.")] = "sac",
    env: Annotated[str, typer.Option(help="A Gymnasium id.")] = "Pendulum-v1",
    paper: Annotated[str | None, typer.Option(help="Use a paper's own settings, such as pebble.")] = None,
    conf_file: Annotated[Path | None, typer.Option("--conf-file", "-conf", help="Your own Zoo file.")] = None,
    teacher: Annotated[str | None, typer.Option(help="Replace the file's teacher, say by human.")] = None,
    max_queries: Annotated[int | None, typer.Option(help="Replace the file's budget.")] = None,
    method: Annotated[str | None, typer.Option(help="Replace the file's method.")] = None,
) -> None:
    """Train with RL Zoo. Any other option goes to `python -m rl_zoo3.train`."""
    from rl_zoo3.train import train as zoo_train

    from sb3_pref.teachers import Teacher

    conf_file = conf_file or _packaged_file(algo, paper)
    arguments = ["--algo", algo, "--env", env, "--conf-file", str(conf_file), *context.args]
    given = {"teacher": teacher, "max_queries": max_queries, "method": method}
    changes = {name: value for name, value in given.items() if value is not None}
    # A file that only Zoo can read, such as a Python one, passes as it is unless it must be changed.
    with nullcontext() if changes else suppress(_NoOptionsError):
        callbacks, options = _read_callbacks(conf_file, env)
        options.update(changes)
        if changes:
            arguments = _with_hyperparameter(arguments, f"callback:{callbacks!r}")
        if not Teacher.make(options.get("teacher")).sees_env_reward:
            # Zoo would pick a "best" model by the env's reward, which is not what is taught.
            arguments = ["--eval-freq", "-1", *arguments]
    sys.argv = ["rl_zoo3.train", "--gym-packages", "sb3_pref", *arguments]
    zoo_train()


def _packaged_file(algo: str, paper: str | None) -> Path:
    files = {path.stem: path for path in (HYPERPARAMS / "papers" if paper else HYPERPARAMS).glob("*.yml")}
    name = f"{paper}-{algo}" if paper else algo
    if name not in files:
        raise SettingError(
            f"No packaged file is called {name}. There are {', '.join(sorted(files))}; or give --conf-file."
        )
    return files[name]


class _NoOptionsError(SettingError):
    pass


def _read_callbacks(conf_file: Path, env: str) -> tuple[list[Any], dict[str, Any]]:
    """The file's callbacks for ``env``, and among them the options of QueryCallback."""
    import yaml

    try:
        entries = yaml.safe_load(conf_file.read_bytes())
        listed = entries.get(env, entries.get("default"))["callback"]
        callbacks = listed if isinstance(listed, list) else [listed]
        [options] = [c["sb3_pref.QueryCallback"] for c in callbacks if "sb3_pref.QueryCallback" in c]
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise _NoOptionsError(f"Found no sb3_pref.QueryCallback options for {env} in {conf_file}: {error!r}") from error
    return callbacks, options


def _with_hyperparameter(arguments: list[str], assignment: str) -> list[str]:
    """Zoo keeps only the last --hyperparams, so ours joins the user's."""
    for place, argument in enumerate(arguments):
        if argument in ("-params", "--hyperparams"):
            return [*arguments[: place + 1], assignment, *arguments[place + 1 :]]
    return [*arguments, "--hyperparams", assignment]
