"""Options that several commands share."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import click

from searchstore.errors import NoStoreError
from searchstore.models import MODEL_NAMES
from searchstore.repository import SearchStore
from searchstore.search.options import parse_weights

F = TypeVar("F", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


@dataclass(frozen=True)
class Location:
    db: str
    table_prefix: str
    timeout: float

    def open(self, create: bool = False, **options: Any) -> SearchStore:
        """The store stays open until the command ends."""
        store = SearchStore(self.db, table_prefix=self.table_prefix, timeout=self.timeout, create=create, **options)
        return click.get_current_context().with_resource(store)

    def preview(self) -> SearchStore:
        """The store or, if there is none yet, an empty one in memory."""
        try:
            return self.open()
        except NoStoreError:
            return replace(self, db=":memory:").open(create=True)


def known_id(store: SearchStore, typed: str) -> str:
    """A file's document can be named by any path to the file, as hits show it."""
    if typed not in store and os.path.isfile(typed):  # noqa: PTH113  Path's own raises on a name that is too long.
        return str(Path(typed).resolve())
    return typed


def located(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the options that name a store, as a Location in its first argument."""

    @functools.wraps(command)
    def wrapper(db: str, table_prefix: str, timeout: float, **arguments: Any) -> Any:
        return command(Location(db, table_prefix, timeout), **arguments)

    before = getattr(wrapper, "__click_params__", [])
    wrapper.__click_params__ = []  # type: ignore[attr-defined]
    _LOCATION(wrapper).__click_params__.extend(before)  # type: ignore[attr-defined]
    return wrapper


_LOCATION = together(
    click.option(
        "--db",
        metavar="PATH_OR_URL",
        envvar="SEARCHSTORE_DB",
        default="searchstore.db",
        help="The store. Default: $SEARCHSTORE_DB, else searchstore.db.",
    ),
    click.option("--table-prefix", default="", help="Begins the names of the store's tables."),
    click.option(
        "--timeout", metavar="SECONDS", default=60.0, help="How long to wait for another writer. Default: 60."
    ),
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
chunk = click.option("--chunk", metavar="N", type=int, help="Split long documents into passages of N characters.")
where = click.option(
    "--where", metavar="EXPR", multiple=True, help="A filter, such as 'price<=200', tags=audio, or JSON. Repeatable."
)
settings = together(
    click.option(
        "--field",
        "fields",
        metavar="NAME[=WEIGHT]",
        multiple=True,
        callback=lambda _, __, given: parse_weights(given) or None,
        help="A key to search. Repeatable. Default: every key that holds text.",
    ),
    click.option(
        "--analyzer", metavar="NAME", help="english (default), another Snowball language, korean, simple or whitespace."
    ),
)
parameters = together(
    click.option("--k1", type=float, help="How slowly repeats of a term saturate. Default: the store's, at first 1.2."),
    click.option("--b", type=float, help="How much length counts, from 0 to 1. Default: the store's, at first 0.75."),
)
model = together(
    click.option(
        "--model", type=click.Choice(MODEL_NAMES), help="The ranking formula. Default: the store's, at first bm25."
    ),
    parameters,
)
matching = together(
    click.option("--plain", is_flag=True, help="Read the query as plain words, with no syntax."),
    click.option(
        "--match",
        type=click.Choice(["any", "all"]),
        default="any",
        help="One word is enough (default), or all are needed.",
    ),
    click.option("--prefix", is_flag=True, help="The last word may be half typed."),
    click.option("--fuzzy", is_flag=True, help="Any word may hold a typo."),
)
scoring = together(
    model,
    click.option(
        "--weight", metavar="FIELD=WEIGHT", multiple=True, help="A field's weight for this search. Repeatable."
    ),
    where,
    click.option("--min-score", type=float, help="Drop hits that score less."),
)
paging = together(
    click.option("--limit", metavar="N", default=10, help="How many hits to show. Default: 10."),
    click.option("--offset", metavar="N", default=0, help="How many hits to skip."),
    click.option("--facet", metavar="KEY", multiple=True, help="Count a key's values over all matches. Repeatable."),
    click.option("--sort", metavar="[-]KEY", help="Order by a key instead of by score; - descends."),
    click.option("--collapse", metavar="KEY", help="Show the best hit for each value of a key."),
    click.option("--exhaustive", is_flag=True, help="Score every match. The results are the same."),
)


class QueryCommand(click.Command):
    """A query may begin with a dash, as `-bags tea` does, while a mistyped option is still an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for param in self.get_params(ctx) for name in param.opts if name.startswith("--")]
        for arg in args[: args.index("--") if "--" in args else None]:
            if (
                arg.startswith("--")
                and arg[2:3].isalpha()
                and " " not in (name := arg.partition("=")[0])
                and name not in known
            ):
                raise click.NoSuchOption(name, possibilities=known, ctx=ctx)
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)
