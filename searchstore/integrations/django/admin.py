"""Ranked search in Django's admin."""

from typing import Any

from searchstore.integrations.django.querysets import search
from searchstore.search.options import SearchOptions

_ORDER_PARAMETER = "o"


class SearchAdminMixin:
    """Put it before ModelAdmin. The search box then ranks a tracked model's rows, until a column is sorted."""

    search_options: SearchOptions = {"prefix": True}  # noqa: RUF012

    def get_search_fields(self, request: Any) -> Any:
        """The admin shows its search box only if there are some."""
        return super().get_search_fields(request) or ("pk",)  # type: ignore[misc]

    def get_search_results(self, request: Any, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not search_term.strip():
            return queryset, False
        found = search(queryset, search_term, **self.search_options)
        return (found.order_by(*queryset.query.order_by) if request.GET.get(_ORDER_PARAMETER) else found), False
