"""Django models in search stores, one for each model, on Django's own connections."""

from searchstore.extras import extra

with extra("django"):
    from searchstore.integrations.django.admin import SearchAdminMixin
    from searchstore.integrations.django.querysets import search
    from searchstore.integrations.django.tracking import store_for, track

__all__ = ["SearchAdminMixin", "search", "store_for", "track"]
