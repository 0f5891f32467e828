"""Commands that measure, tune and plot the ranking."""

from typing import Any

import click

from searchstore.commands import options
from searchstore.commands.options import Location, located, together
from searchstore.commands.output import print_json, print_lines, print_table, tell
from searchstore.evaluation.experiment import B_GRID, K1_GRID, Evaluation
from searchstore.evaluation.metrics import DEFAULT_METRICS
from searchstore.models import MODEL_NAMES, choose_model, describe

_FILE = click.Path(exists=True, dir_okay=False)
_judged = together(click.argument("queries", type=_FILE), click.argument("qrels", type=_FILE))
_models = together(
    click.option(
        "--model",
        "models",
        type=click.Choice(MODEL_NAMES),
        multiple=True,
        help="Repeat it to compare models. Default: the store's.",
    ),
    options.parameters,
)
_grid = together(
    click.option("--metric", default="nDCG@10", help="What to tune for. Default: nDCG@10."),
    click.option(
        "--k1", multiple=True, default=K1_GRID, type=float, show_default=True, help="A value to try. Repeatable."
    ),
    click.option(
        "--b", multiple=True, default=B_GRID, type=float, show_default=True, help="A value to try. Repeatable."
    ),
)
_output = click.option("--output", "-o", required=True, type=click.Path(dir_okay=False), help="A .png or .svg file.")


@click.command()
@located
@_judged
@_models
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    default=DEFAULT_METRICS,
    show_default=True,
    help="RR, P, R, AP or nDCG, at any cut-off. Repeatable.",
)
@click.option("--per-query", is_flag=True, help="Show each query's values too.")
@click.option("--run", type=click.Path(dir_okay=False), help="Write the first model's TREC run to this file.")
@options.as_json
def evaluate(location: Location, per_query: bool, run: str | None, as_json: bool, **given: Any) -> None:
    """Measure the ranking against relevance judgments.

    QUERIES is TSV, BEIR JSON Lines or TREC topics, and QRELS is in TREC's or BEIR's format. Each further model is
    tested against the first.

    \b
      searchstore evaluate queries.jsonl qrels.tsv --model bm25 --model tfidf
    """
    first, *others = evaluations = _evaluations(location, **given)
    if run:
        first.write_run(run)
    if as_json:
        compared = [_summary(each, per_query) | {"p_values": each.p_values(first)} for each in others]
        mismatches = {name: getattr(first, name) for name in _MISMATCHES}
        print_json(_summary(first, per_query) | {"queries": len(first.per_query), "compared": compared} | mismatches)
        return
    rows: list[list[Any]] = []
    for each in evaluations:
        shown = {f"  {query}": scores for query, scores in each.per_query.items() if per_query}
        if each is not first:
            shown = {f"  p against {first.model.name}": each.p_values(first)} | shown
        for name, scores in ({describe(each.model): each.metrics} | shown).items():
            rows.append([name, *(f"{value:.4f}" for value in scores.values())])
    print_table(["model", *first.metrics], rows)


_MISMATCHES = {
    "unknown_queries": "judged queries that are not in the queries file, and are left out",
    "unjudged_queries": "queries that have no judgments, and are left out",
    "unknown_documents": "judged documents that are not in the store",
}


def _evaluations(
    location: Location,
    queries: str,
    qrels: str,
    models: tuple[str, ...],
    k1: float | None,
    b: float | None,
    **metrics: Any,
) -> list[Evaluation]:
    store = location.open()
    beside_bm25 = len(set(models)) > 1
    chosen = [
        choose_model(store.model, name, *(() if name == "tfidf" and beside_bm25 else (k1, b)))
        for name in models or [None]
    ]
    evaluations = [store.evaluate(queries, qrels, model=model, **metrics) for model in chosen]
    for name, meaning in _MISMATCHES.items():
        if ids := getattr(evaluations[0], name):
            tell(f"{meaning.capitalize()} ({len(ids):,}): {', '.join(ids[:5])}{', …' if ids[5:] else ''}")
    return evaluations


def _summary(evaluation: Evaluation, per_query: bool) -> dict[str, Any]:
    summary = {"model": {"name": evaluation.model.name, **evaluation.model.parameters}, "metrics": evaluation.metrics}
    return {**summary, "per_query": evaluation.per_query} if per_query else summary


@click.command()
@located
@_judged
@_grid
@click.option("--save", is_flag=True, help="Make the best model the store's default.")
@options.as_json
def tune(location: Location, as_json: bool, **given: Any) -> None:
    """Search for the best k1 and b."""
    store = location.open()
    before, tuning = store.model, store.tune(**given)
    if as_json:
        grid = [{"k1": k1, "b": b, "value": value} for (k1, b), value in tuning.grid.items()]
        print_json(
            vars(tuning) | tuning.model.parameters | {"model": tuning.model.name, "gain": tuning.gain, "grid": grid}
        )
        return
    k1s, bs = (sorted(set(given[name])) for name in ("k1", "b"))
    print_table(["k1", *(f"b={b:g}" for b in bs)], ([k1, *(f"{tuning.grid[k1, b]:.4f}" for b in bs)] for k1 in k1s))
    print_lines(
        [
            f"Best: {describe(tuning.model)}" + (" (saved)" if given["save"] else ""),
            f"{tuning.metric} by cross-validation: {tuning.cross_validated:.4f}, "
            f"against {tuning.baseline:.4f} for {describe(before)} ({tuning.gain:+.4f})",
        ]
    )


@click.group()
def plot() -> None:
    """Draw the formulas, a tuning grid, or precision against recall."""


@plot.command()
@located
@click.option("--k1", multiple=True, type=float, default=(0.5, 1.2, 2, 5), help="A curve to draw. Repeatable.")
@_output
def saturation(location: Location, k1: tuple[float, ...], output: str) -> None:
    """Score against term frequency, beside TF-IDF."""
    from searchstore import plots

    plots.save(plots.saturation(k1), output)


@plot.command()
@located
@click.option("--b", multiple=True, type=float, default=(0, 0.25, 0.5, 0.75, 1), help="A curve to draw. Repeatable.")
@_output
def length(location: Location, b: tuple[float, ...], output: str) -> None:
    """Score against document length."""
    from searchstore import plots

    plots.save(plots.length_normalization(b), output)


@plot.command()
@located
@_judged
@_grid
@_output
def grid(location: Location, output: str, **given: Any) -> None:
    """The tuning grid as a heat map."""
    from searchstore import plots

    plots.save(plots.tuning_grid(location.open().tune(**given)), output)


@plot.command("precision-recall")
@located
@_judged
@_models
@_output
def precision_recall(location: Location, output: str, **given: Any) -> None:
    """Precision against recall, for each model."""
    from searchstore import plots

    plots.save(plots.precision_recall(_evaluations(location, **given)), output)


COMMANDS = [evaluate, tune, plot]
