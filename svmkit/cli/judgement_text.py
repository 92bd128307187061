"""What `evaluate` and `inspect` print, unless they print JSON."""

import re
from collections.abc import Mapping
from math import floor, log10
from textwrap import fill
from typing import Any

from svmkit.cli.output import inert, print_table

_NAMES = {
    "f1": "F1",
    "f1_macro": "macro F1",
    "auc": "AUC",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "ndcg": "NDCG",
    "ndcg@10": "NDCG@10",
}
_MOST_IN_MATRIX, _MOST_COLUMNS_LISTED, _MOST_IMPORTANCES, _WORDS_IN_LINE = 20, 8, 20, 10
_WIDTH, _MOST_DECIMALS = 110, 6


def print_evaluation(scores: Mapping[str, Any]) -> None:
    ends, baseline = scores.get("intervals", {}), scores.get("baseline", {})
    plain = [name for name in ("groups", "outlier_share", "inlier_label") if name in scores]
    print_table([("rows", f"{scores['rows']:,}"), *((name.replace("_", " "), _number(scores[name])) for name in plain)])
    if not ends:
        return
    lines = []
    for name, own in ends.items():
        title = _NAMES.get(name, name.replace("_", " "))
        if isinstance(own, dict):
            lines += [(f"{title} of {label}", scores[name][label], own[label], None) for label in own]
        else:
            lines.append((title, scores[name], own, baseline.get(name)))
    rows = [(title, _number(it), _range(own), _number(usual)) for title, it, own, usual in lines if it is not None]
    print()
    print_table(rows, ("metric", "value", "95% interval", "baseline"))
    print()
    _paragraph(f"The baseline always answers {_number(baseline['answer'])}. {_verdict(scores)}")
    if 0 < len(classes := scores.get("classes", ())) <= _MOST_IN_MATRIX:
        counts = [(label, *map("{:,}".format, row)) for label, row in zip(classes, scores["confusion"], strict=True)]
        print()
        print_table(counts, ("right \\ predicted", *classes))


def _verdict(scores: Mapping[str, Any]) -> str:
    """A sentence, if the interval leaves room for the model's being no better."""
    name = next(name for name in ("r2", "mae", "pairwise_accuracy", "balanced_accuracy") if name in scores)
    ends, baseline = scores["intervals"].get(name), scores["baseline"].get(name)
    doubtful = ends and baseline is not None and (ends[1] >= baseline if name == "mae" else ends[0] <= baseline)
    return "These rows do not show that the model is any better." if doubtful else ""


def print_inspection(found: Mapping[str, Any], has_data: bool) -> None:
    from svmkit.workflows.judging.importance import MEASURES

    if "outputs" in found:
        for k, own in enumerate(found["outputs"], 1):
            print("\n" * (k > 1) + f"Column {k} of y")
            print_inspection(own, has_data)
        return
    parts, report, classes = found["parts"], found["report"], found["classes"]
    values = [f"{name}={_number(value)}" for name, value in found["values"].items()]
    gap = f", gap {report['gap']:.1e}" if report and report["gap"] is not None else ""
    kinds: dict[str, list[str]] = {}
    for column in found["columns"]:
        count = f" ({column['features']:,})" if column["holds"] in ("categories", "text") else ""
        kinds.setdefault(column["holds"], []).append(column["column"] + count)
    lines = {
        "task": found["task"],
        "target": found["target"],
        "classes": classes and _some(classes),
        "columns": f"{found['n_columns']:,}, as {found['n_features']:,} features",
        **{f"  {kind}": _some(names) for kind, names in kinds.items()},
        "variant": ", ".join([found["variant"], *values]),
        **{kind.replace("_", " "): _rounded(it) for kind, it in parts.items() if kind != "formulation"},
        "fit": report and f"{report['status']}{gap}, by {report['solver']} in {report['iterations']:,} iterations",
        "assumed": report and report["assumption"],
        "support": found["support_vectors"] and f"{found['support_vectors']:,} rows",
        **{name.replace("_", " "): _number(value) for name, value in found["learnt"].items()},
    }
    print_table([line for line in lines.items() if line[1]])
    if found["description"]:
        print("", *map(inert, found["description"]), sep="\n")
    # A lone column has nothing to be compared with.
    if len(entries := found["importance"][:_MOST_IMPORTANCES]) > bool(found["words"]):
        # All get the decimals that give the greatest three digits.
        decimals = 2 - floor(log10(max(abs(it["importance"]) for it in entries) or 1))
        form = f".{decimals}f" if 0 <= decimals <= _MOST_DECIMALS else ".3g"
        rows = [
            (
                it["column"],
                f"{it['importance']:z{form}}" + f" ± {it['std']:{form}}" * bool(it["std"]),
                it["effect"] or "",
            )
            for it in entries
        ]
        width = 3 if any(it["effect"] for it in entries) else 2
        print()
        print_table([row[:width] for row in rows], ("column", "importance", "effect")[:width])
        print()
        shown = f"These are the first {len(entries)} columns. " * (len(entries) < found["n_columns"])
        advice = "" if has_data else " That is rough: give a file of new rows to measure it."
        _paragraph(f"{shown}Importance is {MEASURES[found['importance_by']]}.{advice}")
    words: dict[tuple[str, str], list[str]] = {}
    for entry in found["words"]:
        words.setdefault((entry["column"], entry["for"]), []).append(entry["word"])
    if words:
        print()
        print_table([(*key, ", ".join(own[:_WORDS_IN_LINE])) for key, own in words.items()], ("column", "for", "words"))


def _rounded(specs: str | list[str]) -> str:
    """A fitted part has all the digits of its values."""
    return re.sub(
        r"\d+\.\d{7,}", lambda match: f"{float(match[0]):.4g}", specs if isinstance(specs, str) else ", ".join(specs)
    )


def _paragraph(words: str) -> None:
    print(fill(inert(words), _WIDTH))


def _number(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_number, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)


def _range(ends: list[float] | None) -> str:
    return f"{ends[0]:.4g} to {ends[1]:.4g}" if ends else ""


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_COLUMNS_LISTED
    return ", ".join(names[:_MOST_COLUMNS_LISTED]) + f" and {more:,} more" * (more > 0)
