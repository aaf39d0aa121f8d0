"""Where a run keeps its answers, and which it starts from."""

import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import NonNegativeInt

from sb3_pref.data import Layout, PreferenceDataset
from sb3_pref.errors import WiringError
from sb3_pref.online.run_folder import RunFolder
from sb3_pref.online.zoo import FOLDER_NAME, ZooRun
from sb3_pref.parts import settings


@settings
class RunOptions:
    """The options of ``QueryCallback`` that belong to the run rather than to the method."""

    max_queries: NonNegativeInt
    run_dir: Path | None
    resume: bool
    seed: NonNegativeInt | None
    initial_answers: PreferenceDataset | Path | None
    keep_info: Sequence[str]
    fit_at_episode_end: bool
    trained_agent: bool | None


def open_records(options: RunOptions, layout: Layout, needs_folder: bool) -> tuple[RunFolder | None, PreferenceDataset]:
    """The run's folder, claimed, if it has one; and its answers so far."""
    given = options.initial_answers
    initial = PreferenceDataset.load(given) if isinstance(given, Path) else given
    if initial is not None and initial.layout.shapes != layout.shapes:
        raise WiringError(f"initial_answers are about another task: {initial.layout.shapes}, not {layout.shapes}.")
    path, resume = _choose_folder(options, needs_folder)
    folder = None if path is None else RunFolder(path)
    try:
        dataset = folder.open(layout, resume) if folder else PreferenceDataset(layout=layout)
        if initial is not None and not dataset.answers:
            dataset.extend(replace(answer, imported=True) for answer in initial.answers)
    except BaseException:
        if folder is not None:
            folder.close()
        raise
    return folder, dataset


def _choose_folder(options: RunOptions, needs_folder: bool) -> tuple[Path | None, bool]:
    """The run folder, and whether a used one is continued."""
    path, zoo = options.run_dir, ZooRun.find()
    if path is not None:
        return path, options.resume or (zoo is not None and zoo.continues)
    if zoo is not None and zoo.run_dir is not None:
        if zoo.earlier_run_dir is not None:
            shutil.copytree(zoo.earlier_run_dir, zoo.run_dir)
        return zoo.run_dir, True
    if options.resume:
        raise WiringError("resume=True needs to know which run. Give its run_dir.")
    if needs_folder:
        Path(FOLDER_NAME).mkdir(exist_ok=True)
        path = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=FOLDER_NAME))
        print(f"Answers are kept in {path}. To continue this run later, pass it as run_dir with resume=True.")
    return path, False
