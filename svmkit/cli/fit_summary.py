"""What `fit` prints."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svmkit.cli.output import print_json, print_table
from svmkit.parts import spec

if TYPE_CHECKING:
    from svmkit.data import Dataset
    from svmkit.workflows.tables.checked_accuracy import CheckedRows
    from svmkit.workflows.tuning import Tuning

# Less than this is also found where classes merely overlap.
_NOTABLE_NOISE, _MOST_NOISE_LINES = 0.05, 6


@dataclass(frozen=True, eq=False)
class FitSummary:
    """A model, and what is told of its fit. Of the `dataset` only the roles count, as its rows may be elsewhere."""

    model: Any
    dataset: "Dataset"
    tuning: "Tuning | None"
    notes: list[str]
    rows: int
    labels: Counter[str]
    groups: str | None
    """How many there are, in words."""
    assumed_shares: dict[str, float] | None
    support: int
    given_up: int
    checked: "CheckedRows | None"


def print_fit(fitted: FitSummary, output: Path, scaled: bool, json: bool) -> None:
    model, dataset, tuning = fitted.model, fitted.dataset, fitted.tuning
    report, recipe = model.report_, model.model_.recipe()
    summary: dict[str, Any] = {"rows": fitted.rows, "columns": len(dataset.features), "task": dataset.task}
    summary |= {"target": dataset.target_name or None, "variant": recipe.variant.name}
    if dataset.task.labels:
        summary["classes"] = {label: fitted.labels[label] for label in model.classes_.tolist()}
        summary |= {"unlabeled": fitted.labels[""], "assumed_shares": fitted.assumed_shares}
    summary |= {**asdict(report), "support_vectors": fitted.support, "model": str(output)}
    summary |= {"notes": fitted.notes, "tuning": tuning and _tuning_fields(tuning)}
    summary |= _decision_fields(model)
    if hasattr(model, "noise_"):
        summary["noise"] = model.noise_.tolist()
    if fitted.checked:
        summary["checked"] = fitted.checked._asdict()
    if dataset.table.backbone:
        summary["backbone"] = dataset.table.backbone.name
    if json:
        return print_json(summary)

    about = ", ".join(f"{label} ({count:,})" for label, count in summary.get("classes", {}).items())
    if summary.get("unlabeled"):
        about += f"; {summary['unlabeled']:,} unlabelled"
    if model.preprocessing_.target_scale != 1:
        about = f"fitted in units of its standard deviation, {model.preprocessing_.target_scale:.4g}"
    shares = ", ".join(f"{label} {share:.1%}" for label, share in (summary.get("assumed_shares") or {}).items())
    parts = [recipe.loss, recipe.regularizer, *recipe.constraints, recipe.kernel, recipe.weighting, recipe.label_noise]
    values = [f"{name}={value:g}" for name, value in recipe.formulation.arguments().items() if isinstance(value, float)]
    columns = summary["columns"]
    gap = "" if report.gap is None else f", gap {report.gap:.1e}"
    lines = {
        "data": f"{fitted.rows:,} rows, {columns:,} column{'s' * (columns != 1)}{', scaled' if scaled else ''}",
        "backbone": dataset.table.backbone,
        "target": f"{dataset.target_name or 'none'}: {dataset.task}{about and '; '}{about}",
        "groups": dataset.task.grouped and (fitted.groups or "none, so all rows are compared (--group changes that)"),
        "assumed": shares and f"the unlabelled rows are {shares} (--set positive_fraction=... changes that)",
        **(_tuning_lines(tuning, fitted) if tuning else {}),
        "model": f"{recipe.variant.name}: {', '.join([*(str(part) for part in parts if part), *values])}",
        "solver": f"{report.solver}, {report.iterations:,} iterations, {report.seconds:.2f} s",
        "result": f"{report.status}, objective {report.objective:.7g}{gap}",
        **_noise_lines(summary, fitted.checked),
        "support": f"{fitted.support:,} rows",
        "given up": fitted.given_up and f"{fitted.given_up:,} rows",
        **_decision_lines(summary),
        "saved": output,
    }
    print_table([line for line in lines.items() if line[1]])


def _noise_lines(summary: dict[str, Any], checked: "CheckedRows | None") -> dict[str, str]:
    lines = {}
    if "noise" in summary:
        names, noise = list(summary["classes"]), summary["noise"]
        pairs = [(share, k, j) for k, row in enumerate(noise) for j, share in enumerate(row) if j != k]
        found = [
            f"about {share:.0%} of {names[k]!r} rows seem to be labelled {names[j]!r}"
            for share, k, j in sorted(pairs, reverse=True)
            if share >= _NOTABLE_NOISE
        ]
        more = [f"{len(found) - _MOST_NOISE_LINES:,} smaller shares are in --json"] * (len(found) > _MOST_NOISE_LINES)
        none = f"no class seems to have {_NOTABLE_NOISE:.0%} of its rows labelled as another"
        # The table needs a different name for each line.
        lines = {" " * k or "noise": line for k, line in enumerate(found[:_MOST_NOISE_LINES] + more or [none])}
    if checked:
        lines["checked"] = f"{checked.rows:,} rows, of which {checked.wrong:,} had a wrong label"
        lines["accuracy"] = "unknown: check more rows, of several classes"
        if checked.interval:
            low, high = checked.interval
            lines["accuracy"] = (
                f"{checked.accuracy:.3f} (95%: {low:.3f} to {high:.3f}), held out, on the checked labels"
            )
    return lines


def _decision_fields(model: Any) -> dict[str, Any]:
    if model.recall:
        return {"positive": str(model.positive_), "threshold": model.threshold_, "tradeoff": model.tradeoff_}
    if model.interval:
        widths = model.half_width_ * model.preprocessing_.target_scale
        return {"interval": model.interval, "half_width": widths.tolist()}
    return {}


def _decision_lines(summary: dict[str, Any]) -> dict[str, str]:
    if "interval" in summary:
        widths = ", ".join(f"±{width:.4g}" for width in summary["half_width"])
        return {"interval": f"{widths} around the prediction holds {100 * summary['interval']:g}% of new targets"}
    if not (held_out := summary.get("tradeoff")):
        return {}
    before = f"recall {held_out['recall_before']:.3f}, precision {held_out['precision_before']:.3f}"
    return {
        "threshold": f"predicts {summary['positive']} from a probability of {summary['threshold']:.3g}",
        "held out": f"recall {held_out['recall']:.3f}, precision {held_out['precision']:.3f}",
        "without it": before if held_out["recall_before"] else "recall 0",
    }


def _tuning_fields(tuning: "Tuning") -> dict[str, Any]:
    def plain(values: dict[str, Any]) -> dict[str, Any]:
        return {key: it if isinstance(it, int | float | str | None) else spec.write(it) for key, it in values.items()}

    fields = {name: getattr(tuning, name) for name in ("metric", "score", "baseline", "recall", "folds")}
    trials = [{"values": plain(trial.values), "score": trial.score} for trial in tuning.trials]
    return {"values": plain(tuning.values), **fields, "trials": trials}


def _tuning_lines(tuning: "Tuning", fitted: FitSummary) -> dict[str, str]:
    from svmkit.workflows.tuning.tuner import written

    metric, folds = tuning.metric.replace("_", " "), f"{tuning.folds} folds"
    folds += f" of {fitted.groups} groups" if fitted.groups else ""
    folds += " of the checked rows" if fitted.checked else ""
    folds += "" if fitted.dataset.times is None else ", each after its training rows in time"
    task = fitted.dataset.task
    usual = (
        "the majority class"
        if task.classes
        else "the mean"
        if task.units
        else "the median"
        if task.labels
        else "the same"
    )
    return {
        "tuned": f"{written(tuning.values)}, the best of {len(tuning.trials):,} trials",
        "score": f"{metric} {tuning.score:.4g}, cross-validated on {folds}",
        "baseline": f"{metric} {tuning.baseline:.4g}, by always predicting {usual}",
        "recall": ", ".join(f"{label} {share:.3f}" for label, share in tuning.recall.items()),
    }
