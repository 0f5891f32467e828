"""manage.py search_backfill"""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from searchstore.integrations.django.tracking import TRACKERS


class Command(BaseCommand):  # type: ignore[misc]
    help = "Compare every row of the tracked models with the search index, as after changing a document function."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("labels", nargs="*", metavar="app.Model", help="The default is every tracked model.")
        parser.add_argument("--database", help="The default is the one that the model is written to.")

    def handle(self, labels: list[str], database: str | None, **_: Any) -> None:
        trackers = {model._meta.label: tracker for model, tracker in TRACKERS.items()}
        if unknown := sorted(set(labels) - trackers.keys()):
            raise CommandError(f"{unknown[0]} is not tracked; the tracked models are: {', '.join(trackers) or 'none'}")
        for label in labels or trackers:
            self.stdout.write(f"{label}: {trackers[label].backfill(database):,} documents changed")
