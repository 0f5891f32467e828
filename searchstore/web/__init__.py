"""The search page and its JSON API: a thin layer over a store."""

from searchstore.extras import extra

with extra("serve"):
    from searchstore.web.server import create_app, serve

__all__ = ["create_app", "serve"]
