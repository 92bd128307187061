"""A comparison as tables to read, as CSV and as LaTeX. Names are users' text, and stay text in each."""

import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from math import floor, log10
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmkit.data import write_csv
from svmkit.workflows.comparison.corruption import ON_TEST
from svmkit.workflows.comparison.ranking import ALPHA, Ranking

if TYPE_CHECKING:
    from svmkit.workflows.comparison.results import Comparison, Score


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.title() if letter.isupper() else name


_SIGNS = {"≤": r"\le", "≥": r"\ge", "≈": r"\approx", "−": "-", "∞": r"\infty", "ℓ": r"\ell", "ϵ": r"\epsilon"}
_SIGNS |= {sign: f"_{digit}" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")}
_TEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    # These would pair up into dashes and quotes, or be read as an argument of the line break before them.
    **{char: f"{{{char}}}" for char in "[]*`'"},
    "-": "-{}",
    **{"±": r"$\pm$", "×": r"$\times$"},
    # LaTeX's text fonts lack the Greek letters and the signs that name variants and their arguments.
    **{sign: rf"\ensuremath{{{code}}}" for sign, code in _SIGNS.items()},
    **{letter: rf"\ensuremath{{\{_greek(letter)}}}" for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"},
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class TextTable(NamedTuple):
    """A table to read. `best` holds the row and the column of each cell to stress."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    best: set[tuple[int, int]]

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in lines]
        return "\n".join([self.title, *aligned, *self.notes])


def printable(text: str) -> str:
    """The text on one line, with its control characters spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def metric_title(metric: str, higher_is_better: bool) -> tuple[str, int]:
    """How a metric is headed, and the factor that its values are shown under."""
    words = metric.replace("_", " ") if len(metric) > 4 and metric != "roc_auc" else metric.replace("_", " ").upper()
    return (f"{words} in %", 100) if higher_is_better and "accuracy" in metric else (words, 1)


def blocks(result: "Comparison") -> Iterator[TextTable]:
    """A table for each data set, and one of the ranks."""
    names, noises = list(map(printable, result.variants)), list(map(printable, result.noises))
    for data in result.data:
        grid = [[result.score(data, noise, variant) for noise in result.noises] for variant in result.variants]
        starred = any(score.unconverged for scores in grid for score in scores)
        rows = [
            [name, *(_cell(result, score, " ± ") + _star(score, starred) for score in scores), *_costs(scores)]
            for name, scores in zip(names, grid, strict=True)
        ]
        stopped = {name: sum(score.unconverged for score in scores) for name, scores in zip(names, grid, strict=True)}
        counts = ", ".join(f"{count} of {name}" for name, count in stopped.items() if count)
        note = f"* Unconverged fits: {counts}." if starred else "Unconverged fits: 0."
        best = {(v, n + 1) for n, scores in enumerate(zip(*grid, strict=True)) for v in _winners(scores)}
        title = f"{printable(data)}: {_caption(result)}"
        yield TextTable(title, ["variant", *noises, "time", "SVs"], rows, [note], best)
    if len(names) > 1:
        yield _ranks(result)


def csv(result: "Comparison") -> str:
    lines = []
    for score in result.scores:
        ranking = asdict(result.ranking(score.noise))
        line = {"data": "", "noise": "", "variant": "", "metric": result.metric} | asdict(score)
        line["mean_rank"] = ranking["mean_ranks"][score.variant]
        lines.append(line | {key: ranking[key] for key in ("friedman_statistic", "friedman_p", "critical_difference")})
    columns = {key: ["" if line[key] is None else printable(str(line[key])) for line in lines] for key in lines[0]}
    write_csv(text := io.StringIO(), columns)
    return text.getvalue()


def latex(result: "Comparison") -> str:
    """A table for each noise level with a row for each data set; or for one data set, a row for each level."""
    if len(result.data) == 1:
        rows = {noise: (result.data[0], noise) for noise in result.noises}
        tables = [_tex_table(result, result.data[0], "noise", rows, result.ranking())]
    else:
        tables = [
            _tex_table(result, noise, "data", {data: (data, noise) for data in result.data}, result.ranking(noise))
            for noise in result.noises
        ]
    return "\n".join(["% Needs \\usepackage{booktabs}.", *tables])


def _tex_table(
    result: "Comparison", title: str, corner: str, rows: dict[str, tuple[str, str]], ranking: Ranking
) -> str:
    lines = [_tex_row(corner, list(map(_tex, result.variants))), r"\midrule"]
    caption = f"{_tex(title)}: {_tex(_caption(result))}."
    caption += " Below each: the median time of a fit / the mean number of support vectors."
    for name, place in rows.items():
        scores = [result.score(*place, variant) for variant in result.variants]
        cells = [_cell(result, score, r" \pm ") for score in scores]
        cells = [cell if score.failed else f"${_tex_number(cell)}$" for cell, score in zip(cells, scores, strict=True)]
        cells = [rf"{{\boldmath{cell}}}" if k in _winners(scores) else cell for k, cell in enumerate(cells)]
        lines += [_tex_row(_tex(name), cells), _tex_row("", list(map(_tex_costs, scores))) + "[2pt]"]
    if len(result.variants) > 1:
        label = "mean rank" if len(result.data) > 1 else "rank"
        lines += [r"\midrule", _tex_row(label, [f"{rank:.2f}" for rank in ranking.mean_ranks.values()])]
    if ranking.friedman_p is not None:
        caption += (
            rf" Friedman's test: $\chi^2 = {ranking.friedman_statistic:.2f}$,"
            f" $p = {_tex_number(f'{ranking.friedman_p:.2g}')}$."
            rf" Nemenyi's critical difference at $\alpha = {ALPHA}$: {ranking.critical_difference:.2f}."
        )
    tabular = [rf"\begin{{tabular}}{{l{'c' * len(result.variants)}}}", r"\toprule", *lines, r"\bottomrule"]
    body = [r"\centering\small\setlength{\tabcolsep}{4pt}", rf"\caption{{{caption}}}", *tabular, r"\end{tabular}"]
    return "\n".join([r"\begin{table}", *(f"  {line}" for line in body), "\\end{table}\n"])


def _tex_row(name: str, cells: Sequence[str]) -> str:
    return " & ".join([name, *cells]) + r" \\"


def _tex_costs(score: "Score") -> str:
    time, vectors = _costs([score])
    stopped = f", {score.unconverged} unconverged" * bool(score.unconverged)
    return "" if score.failed else rf"{{\scriptsize {' / '.join(filter(None, [time, vectors]))}{stopped}}}"


def _tex(text: str) -> str:
    return "".join(_TEX.get(char, char) for char in printable(text))


def _tex_number(text: str) -> str:
    return re.sub(r"e([-+]\d+)", lambda match: rf" \cdot 10^{{{int(match[1])}}}", text)


def _ranks(result: "Comparison") -> TextTable:
    rankings, count = result.rankings, len(result.data)
    rows = [[printable(name), *(f"{each.mean_ranks[name]:.2f}" for each in rankings)] for name in result.variants]
    best = {
        (v, n + 1)
        for n, each in enumerate(rankings)
        for v, rank in enumerate(each.mean_ranks.values())
        if rank == min(each.mean_ranks.values())
    }
    title, note = "Ranks (1 is the best)", "Friedman's test needs two or more data sets."
    if count > 1:
        title = f"Mean ranks over {count} data sets (1 is the best)"
        note = f"Where p < {ALPHA}, variants differ if their ranks are the critical difference apart."
        rows += [
            ["Friedman χ²", *(f"{each.friedman_statistic:.2f}" for each in rankings)],
            ["Friedman p", *(f"{each.friedman_p:.2g}" for each in rankings)],
            ["critical difference", *(f"{each.critical_difference:.2f}" for each in rankings)],
        ]
    return TextTable(title, ["variant", *(printable(each.noise) for each in rankings)], rows, [note], best)


def _caption(result: "Comparison") -> str:
    clean = "" if any(ON_TEST in noise for noise in result.noises) else " clean"
    folds = f"{result.repeats} × " * (result.repeats > 1) + f"{result.folds}{clean} folds"
    return f"{metric_title(result.metric, result.higher_is_better)[0]}, mean ± SD of {folds}{', tuned' * result.tuned}"


def _cell(result: "Comparison", score: "Score", sign: str) -> str:
    if score.mean is None or score.std is None:
        return f"{score.failed} failed"
    if metric_title(result.metric, result.higher_is_better)[1] == 100:
        return f"{100 * score.mean:.1f}{sign}{100 * score.std:.1f}"
    magnitude = floor(log10(abs(score.mean) or 1))
    if not -5 < magnitude < 8:
        return f"{score.mean:.3e}{sign}{score.std:.1e}"
    digits = 3 if result.higher_is_better else max(0, 3 - magnitude)
    return f"{score.mean:.{digits}f}{sign}{score.std:.{digits}f}"


def _star(score: "Score", starred: bool) -> str:
    return "*" if score.unconverged else " " * starred


def _costs(scores: Sequence["Score"]) -> list[str]:
    """The time of a fit and its support vectors, as means over the scores that have them."""
    known = [(score.seconds, score.support_vectors) for score in scores if not score.failed]
    if not known:
        return ["", ""]
    seconds, vectors = np.array(known, float).mean(axis=0)
    value, unit = (1000 * seconds, "ms") if seconds < 0.9995 else (seconds, "s")
    return [f"{value:.{int(value < 9.95)}f} {unit}", "" if np.isnan(vectors) else f"{vectors:.0f}"]


def _winners(scores: Sequence["Score"]) -> list[int]:
    best = min(score.rank for score in scores)
    return [k for k, score in enumerate(scores) if score.rank == best and not score.failed and len(scores) > 1]
