"""Rewrite the offline pages' tables and figure from the raw results: ``python -m benchmarks.offline.report``."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from benchmarks.offline.results import IMAGES, read
from sb3_pref.offline import Degradation

DOCS = Path(__file__).parents[2] / "docs"
DATASETS = ("drawer-open-mixed", "pendulum-replay")
SOURCES = {
    "nothing": "actions alone",
    "true": "true reward",
    "zero": "zero reward",
    "random": "shuffled reward",
    "active": "200 active answers",
    "lire": "200 answers in LiRE's lists",
    "independent": "200 independent pairs",
    "regret": "200 regret answers",
    "regret-2000": "2,000 regret answers",
    "pairs": "200 random pairs",
    "flipped": "the same, all flipped",
}
LEARNERS = ("bc", "iql", "td3bc", "cpl", "ppl", "dt", "oppo")


def table(header, rows):
    return "\n".join("| " + " | ".join(cells) + " |" for cells in (header, ["---"] * len(header), *rows))


def grouped(name, key):
    groups = defaultdict(list)
    for row in read(name):
        groups[key(row)].append(row)
    return groups


def cell(rows, field, style=".0f"):
    """Mean, standard deviation and the number of seeds."""
    values = [row[field] for row in rows if field in row]
    if not values:
        return ""
    spread = f" ± {np.std(values, ddof=1):{style}}" if len(values) > 1 else ""
    return f"{np.mean(values):{style}}{spread} ({len(values)})"


def learners():
    def key(row):
        return row["learner"], row["source"], "".join(f", `{k}={v}`" for k, v in row["extra"].items())

    groups = grouped("learners", key)
    means = {
        (name, *key): np.mean(returns)
        for key, rows in groups.items()
        for name in DATASETS
        if (returns := [row["mean_return"] for row in rows if row["dataset"] == name])
    }
    controls = {name: [means[name, "iql", source, ""] for source in ("true", "zero", "random")] for name in DATASETS}
    lines = []
    for key in sorted(groups, key=lambda key: (LEARNERS.index(key[0]), list(SOURCES).index(key[1]), key[2])):
        lines.append([f"`{key[0]}`{key[2]}", SOURCES[key[1]]])
        for name, (true, zero, _) in controls.items():
            rows = [row for row in groups[key] if row["dataset"] == name]
            share = f"{round(100 * (means[(name, *key)] - zero) / (true - zero))}%" if rows else ""
            lines[-1] += [cell(rows, "mean_return"), share]
    # No episode terminates, so rewards are centred, and the average reward is the zero reward.
    shares = [Degradation(true, zero, zero, random).share for true, zero, random in controls.values()]
    lines.append(["degradation of `iql`", "", *(text for share in shares for text in (f"{share:.0%}", ""))])
    return table(["Learner", "Learns from", *(text for name in DATASETS for text in (name, "gap"))], lines)


def ablation():
    groups = grouped("ablation", lambda row: (f"{row['entry']}, {row['teacher']}", row["dataset"]))
    entries, names = (list(dict.fromkeys(column)) for column in zip(*groups))
    entries.sort(key=lambda entry: "mistake" in entry)
    lines = [[entry, *(cell(groups[entry, name], "correlation", ".2f") for name in names)] for entry in entries]
    return table(["Entry", *names], lines)


def human_labels():
    groups = grouped("human_labels", lambda row: (row["file"], row["untied"], row["network"]))
    networks = "mlp", "lstm", "transformer"
    lines = [
        [f"`{file}`", str(untied), *(cell(groups[file, untied, network], "accuracy", ".0%") for network in networks)]
        for file, untied in sorted({key[:2] for key in groups})
    ]
    return table(["File", "Untied pairs", "MLP", "LSTM", "Transformer, attention head"], lines)


def history():
    names = {"mlp": "MLP", "lstm": "LSTM", "transformer-mean": "Transformer", "transformer": "with the attention head"}
    fields = "accuracy", "accuracy_of_step_rewards", "peak_at_deciding_step"
    groups = grouped("history", lambda row: row["network"])
    lines = [[names[name], *(cell(rows, field, ".0%") for field in fields)] for name, rows in groups.items()]
    return table(["Network", "Accuracy", "Accuracy of summed `predict`", "Weights peak at the press"], lines)


def memory():
    lines = [[r["file"], f"{r['data_mb']:.0f}", f"{r['peak_mb']:.0f}", f"{r['ratio']:.2f}"] for r in read("memory")]
    return table(["Source", "Data, MiB", "Peak, MiB", "Ratio"], lines)


def imitation():
    groups = grouped("imitation", lambda row: row["learner"])
    lines = [[f"`{name}`", cell(rows, "distance", ".2f")] for name, rows in groups.items()]
    return table(["Learner", "Distance, rad/s"], lines) if lines else "This has not been measured."


def target_returns():
    runs = [row for row in read("learners") if "targets" in row]
    figure = Figure(figsize=(4.5, 3.5), layout="constrained")
    axes = figure.subplots()
    for run in runs:
        axes.plot(run["targets"], run["achieved"], marker="o", label=f"seed {run['seed']}")
    axes.axline((2000, 2000), slope=1, color="grey", linestyle=":", label="as asked")
    axes.set(xlabel="target return", ylabel="achieved return", title="Decision Transformer on drawer-open")
    axes.legend()
    figure.savefig(IMAGES / "target_return.png", dpi=90)
    lines = [[str(run["seed"]), f"{spearmanr(run['targets'], run['achieved']).statistic:.2f}"] for run in runs]
    return table(["Seed", "Rank correlation of target and achieved return"], lines)


if __name__ == "__main__":
    tables = learners, ablation, human_labels, history, memory, imitation, target_returns
    makers = {make.__name__: make for make in tables}
    for page in (DOCS / "offline.md", DOCS / "sequence-policies.md", DOCS / "comparison.md"):
        text = re.sub(
            r"<!-- table: (\w+) -->.*?<!-- end -->",
            lambda found: f"<!-- table: {found[1]} -->\n\n{makers[found[1]]()}\n\n<!-- end -->",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, encoding="utf-8")
