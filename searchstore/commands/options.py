"""Options that several commands share."""

import functools
import re
from collections.abc import Callable, Iterable
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override

import click

from searchstore.errors import NoStoreError
from searchstore.query.filters import parse_expressions
from searchstore.query.written import parse_weights
from searchstore.repository import SearchStore
from searchstore.search.options import MODEL_PARAMETERS, Parameter, parameters_of


def stacked[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several decorators as one."""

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
    schema: str | None = None

    def open(self, create: bool = False, **options: Any) -> SearchStore:
        """The store stays open until the command ends."""
        store = SearchStore(
            self.db, table_prefix=self.table_prefix, schema=self.schema, timeout=self.timeout, create=create, **options
        )
        return click.get_current_context().with_resource(store)

    def open_scoped(self, where: Iterable[str]) -> SearchStore:
        """The store for reading, confined to the documents that pass the filters."""
        store = self.open(read_only=True)
        scope = parse_expressions(where)
        return store if scope is None else store.scoped(scope)

    def preview(self) -> SearchStore:
        """The store or, if there is none yet, an empty one in memory."""
        try:
            return self.open()
        except NoStoreError:
            return replace(self, db=":memory:", schema=None).open(create=True)


def known_id(store: SearchStore, typed: str) -> str:
    """A file's document can be named by any path to the file, and one of its passages by that path and `#N`."""
    if typed in store:
        return typed
    from searchstore.readers.files import file_id

    for path in (typed, re.sub(r"#\d+$", "", typed)):
        if Path(path).is_file():
            return file_id(Path(path).resolve()) + typed[len(path) :]
    return typed


def located(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the options that name a store, as a Location in its first argument."""

    @functools.wraps(command)
    def wrapper(db: str, table_prefix: str, timeout: float, schema: str | None, **arguments: Any) -> Any:
        return command(Location(db, table_prefix, timeout, schema), **arguments)

    return _LOCATION(wrapper)


_LOCATION = stacked(
    click.option(
        "--db",
        metavar="PATH_OR_URL",
        envvar="SEARCHSTORE_DB",
        default="searchstore.db",
        help="The store. Default: $SEARCHSTORE_DB, else searchstore.db.",
    ),
    click.option("--table-prefix", default="", help="Begins the names of the store's tables."),
    click.option("--schema", metavar="NAME", help="The PostgreSQL schema. Default: the first of the search path."),
    click.option(
        "--timeout", metavar="SECONDS", default=60.0, help="How long to wait for another writer. Default: 60."
    ),
)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scope = click.option(
    "--where", metavar="EXPR", multiple=True, help="Only the documents that pass this filter exist. Repeatable."
)
chunk = click.option("--chunk", metavar="N", type=int, help="Split long documents into passages of N characters.")
settings = stacked(
    click.option(
        "--field",
        "fields",
        metavar="NAME[=WEIGHT]",
        multiple=True,
        callback=lambda _, __, given: parse_weights(given) or None,
        help="A key to search. Repeatable. Default: every string, with titles and names at 3.",
    ),
    click.option(
        "--analyzer", metavar="NAME", help="english (default), another Snowball language, korean, simple or whitespace."
    ),
)
embedder = click.option(
    "--embedder", metavar="MODEL", help="Search by meaning too, with this ONNX model's name or folder."
)
unindexed = click.option(
    "--unindexed",
    metavar="KEY",
    multiple=True,
    callback=lambda _, __, given: given or None,
    help="A key to store, but neither search nor filter on. Repeatable.",
)


word_lists = stacked(
    *(
        click.option(
            option, name, metavar="WORD", multiple=True, callback=lambda _, __, given: given or None, help=help_
        )
        for option, name, help_ in (
            ("--protected", "protected", "A word that is not stemmed. Repeatable."),
            ("--stop-word", "stop_words", "A word to add to the stop list. Repeatable."),
        )
    )
)


def declared[F: Callable[..., Any]](parameters: Iterable[Parameter], *without: str) -> Callable[[F], F]:
    """Click's options for the parameters of a search."""

    def option(each: Parameter) -> Callable[[Any], Any]:
        name = f"--{each.name.replace('_', '-')}"
        help_ = each.help + " Repeatable." * each.repeatable
        if each.type is bool:
            return click.option(name, is_flag=True, help=help_)
        return click.option(name, type=each.type, metavar=each.metavar, multiple=each.repeatable, help=help_)

    return stacked(*(option(each) for each in parameters if each.name not in without))


model = declared(MODEL_PARAMETERS)
where = declared(each for each in parameters_of("scoring") if each.name == "where")
matching = declared(parameters_of("matching"))
scoring = declared(parameters_of("scoring"))
paging = declared(parameters_of("paging"))
local = declared(parameters_of("local"))
select = click.option(
    "--select", metavar="KEYS", multiple=True, help="With --json, only these keys of each document, as in title,price."
)


class QueryCommand(click.Command):
    """A query may begin with a dash, as `-bags tea` does, while a mistyped option is still an error."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for param in self.get_params(ctx) for name in param.opts if name.startswith("--")]
        for arg in args[: args.index("--") if "--" in args else None]:
            name = arg.partition("=")[0]
            if name.startswith("--") and name[2:3].isalpha() and len(name.split()) == 1 and name not in known:
                raise click.NoSuchOption(name, possibilities=known, ctx=ctx)
        if "--limit" in known:  # Click would find a short -n inside every excluded word, such as -snake.
            end = args.index("--") if "--" in args else len(args)
            args = ["--limit" if arg == "-n" and n < end else arg for n, arg in enumerate(args)]
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)
