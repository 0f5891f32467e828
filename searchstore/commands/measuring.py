"""Commands that measure, tune and plot the ranking."""

import shlex
from copy import replace
from typing import Any

import click

from searchstore.commands import options
from searchstore.commands.options import Location, located, stacked
from searchstore.commands.output import print_json, print_lines, print_table, tell
from searchstore.evaluation.experiment import B_GRID, K1_GRID, Evaluation, Tuning
from searchstore.evaluation.metrics import DEFAULT_METRICS
from searchstore.models import as_json as model_json
from searchstore.models import describe, name_of
from searchstore.search.options import parameters_of, written_options

_FILE = click.Path(exists=True, dir_okay=False)
_judged = stacked(click.argument("queries", type=_FILE), click.argument("qrels", type=_FILE))
_searching = options.declared(parameters_of("matching", "scoring"), "model", "plain")
_settings = stacked(
    click.option(
        "--model", "models", metavar="NAME", multiple=True, help="Repeat it to compare models. Default: the store's."
    ),
    click.option("--syntax", is_flag=True, help="Read operators in the queries. Default: plain words."),
    _searching,
    click.option(
        "--against",
        metavar="OPTIONS",
        multiple=True,
        help="Options or a store to compare with, as in '--fuzzy --k1 2' or '--db new.db'. Repeatable.",
    ),
)
_grid = stacked(
    click.option("--metric", default="nDCG@10", help="What to tune for. Default: nDCG@10."),
    click.option(
        "--k1", multiple=True, default=K1_GRID, type=float, show_default=True, help="A value to try. Repeatable."
    ),
    click.option(
        "--b", multiple=True, default=B_GRID, type=float, show_default=True, help="A value to try. Repeatable."
    ),
    click.option("--weight", metavar="FIELD=W,W,…", multiple=True, help="A field's weights to try. Repeatable."),
    click.option("--meaning", multiple=True, type=float, help="A share of meaning to try. Repeatable."),
    options.declared(parameters_of("matching", "scoring"), "plain", "k1", "b", "weight", "meaning"),
)
_output = click.option("--output", "-o", required=True, type=click.Path(dir_okay=False), help="A .png or .svg file.")


@click.command()
@located
@_judged
@_settings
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

    QUERIES is TSV, BEIR JSON Lines or TREC topics, and QRELS is in TREC's or BEIR's format. Each further model or
    setting is tested against the first.

    \b
      searchstore evaluate queries.jsonl qrels.tsv --model bm25 --model tfidf
      searchstore evaluate queries.jsonl qrels.tsv --against '--weight title=5'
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
            shown = {f"  p against {name_of(first.model)}": each.p_values(first)} | shown
        for name, scores in ({_label(each): each.metrics} | shown).items():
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
    against: tuple[str, ...],
    syntax: bool,
    metrics: tuple[str, ...] = (),
    **given: Any,
) -> list[Evaluation]:
    store = location.open()
    given = given | {"plain": not syntax}
    beside_others = dict.fromkeys(["k1", "b"]) if len(set(models)) > 1 else {}
    settings = [given | {"model": name} | (beside_others if name == "tfidf" else {}) for name in models or [None]]
    settings += [settings[0] | _parsed(each) for each in against]
    evaluations = []
    for each in settings:
        elsewhere: dict[str, Any] = {name: each[name] for name in ("db", "table_prefix", "schema") if name in each}
        judged = replace(location, **elsewhere).open() if elsewhere else store
        evaluation = judged.evaluate(queries, qrels, metrics=metrics, **written_options(lambda: judged.model, each))  # noqa: B023
        named = {"store": judged._database.name} if elsewhere else {}
        evaluations.append(replace(evaluation, options={**evaluation.options, **named}))
    for name, meaning in _MISMATCHES.items():
        if ids := getattr(evaluations[0], name):
            tell(f"{meaning.capitalize()} ({len(ids):,}): {', '.join(ids[:5])}{', …' if ids[5:] else ''}")
    return evaluations


def _parsed(written: str) -> dict[str, Any]:
    """The search options, and the store if it is another, that are written in one argument."""
    elsewhere = [click.option(name) for name in ("--db", "--table-prefix", "--schema")]
    taking = stacked(*elsewhere, options.matching, options.scoring, options.local)
    command = click.command("--against")(taking(lambda **_: None))
    try:
        context = command.make_context("--against", shlex.split(written))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--against") from None
    return {name: value for name, value in context.params.items() if value not in (None, ()) and value is not False}


def _label(evaluation: Evaluation) -> str:
    chosen = (f"{name} = {value}" for name, value in evaluation.options.items() if value and name != "model")
    return ", ".join([describe(evaluation.model), *chosen])


def _tuning(location: Location, queries: str, qrels: str, **given: Any) -> Tuning:
    store = location.open()
    own = {name: given.pop(name) for name in ("metric", "k1", "b", "meaning")}
    try:
        pairs = (each.rpartition("=") for each in given.pop("weight"))
        weights = {name: [*map(float, values.split(","))] for name, _, values in pairs}
    except ValueError:
        raise click.BadParameter("write a field and its weights like title=1,2,4", param_hint="--weight") from None
    searching: dict[str, Any] = {**written_options(lambda: store.model, given)}
    return store.tune(queries, qrels, weights=weights, save=given.get("save", False), **own, **searching)


def _summary(evaluation: Evaluation, per_query: bool) -> dict[str, Any]:
    summary = {"model": model_json(evaluation.model), "setting": _label(evaluation), "metrics": evaluation.metrics}
    return {**summary, "per_query": evaluation.per_query} if per_query else summary


@click.command()
@located
@_judged
@_grid
@click.option("--save", is_flag=True, help="Make the best setting the store's default.")
@options.as_json
def tune(location: Location, as_json: bool, **given: Any) -> None:
    """Search for the best k1 and b, and field weights if asked."""
    before = location.open().model
    tuning = _tuning(location, **given)
    if as_json:
        grid = [{"k1": k1, "b": b, "value": value} for (k1, b), value in tuning.grid.items()]
        print_json(
            vars(tuning)
            | {
                "k1": tuning.model.k1,
                "b": tuning.model.b,
                "model": tuning.model.name,
                "gain": tuning.gain,
                "grid": grid,
            }
        )
        return
    k1s, bs = (sorted(set(given[name])) for name in ("k1", "b"))
    print_table(["k1", *(f"b={b:g}" for b in bs)], ([k1, *(f"{tuning.grid[k1, b]:.4f}" for b in bs)] for k1 in k1s))
    varied = tuning.weights | ({} if tuning.meaning is None else {"meaning": tuning.meaning})
    others = [f"{name} = {value:g}" for name, value in varied.items()]
    print_lines(
        [
            f"Best: {', '.join([describe(tuning.model), *others])}"
            + ("" if not given["save"] else " (saved)" if tuning.is_better else " (not saved: the store's is better)"),
            f"{tuning.metric} by cross-validation: {tuning.cross_validated:.4f}, "
            f"against {tuning.baseline:.4f} for {describe(before)} ({tuning.gain:+.4f})",
            *(f"The best value of {name} is at the grid's edge; try values beyond it." for name in tuning.at_edge),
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

    plots.save(plots.tuning_grid(_tuning(location, **given)), output)


@plot.command("precision-recall")
@located
@_judged
@_settings
@_output
def precision_recall(location: Location, output: str, **given: Any) -> None:
    """Precision against recall, for each model."""
    from searchstore import plots

    plots.save(plots.precision_recall(_evaluations(location, **given)), output)


COMMANDS = [evaluate, tune, plot]
