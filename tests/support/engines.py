from contextlib import contextmanager

import sqlalchemy as sa


@contextmanager
def application_engine(target, *bases):
    """An application's Engine on a test's database, with the tables of these declarative bases."""
    url = target.replace("postgresql:", "postgresql+psycopg:") if "://" in target else f"sqlite:///{target}"
    engine = sa.create_engine(url)
    for base in bases:
        base.metadata.create_all(engine)
    yield engine
    engine.dispose()
