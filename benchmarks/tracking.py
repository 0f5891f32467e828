"""What tracking costs an application on PostgreSQL: `python -m benchmarks.tracking URL`, on an empty database."""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from searchstore import SearchStore
from searchstore.integrations.orm import track

PRODUCTS, CHECKOUTS, THREADS = 20_000, 1_000, 4


class Base(DeclarativeBase):
    pass


class Brand(Base):
    __tablename__ = "brands"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Product(Base):
    __tablename__ = "products"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    price: Mapped[float]
    stock: Mapped[int]
    brand_id: Mapped[int] = mapped_column(sa.ForeignKey("brands.id"))
    brand: Mapped[Brand] = relationship()


def as_document(product):
    return {"name": product.name, "brand": product.brand.name, "price": product.price}


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def checkouts(engine):
    """Each takes three of fifty products in key order, so only tracking could deadlock. That would raise here."""

    def checkout(seed):
        with Session(engine) as session, session.begin():
            for id_ in sorted(random.Random(seed).sample(range(1, 51), 3)):
                session.get(Product, id_, with_for_update=True).stock -= 1

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(checkout, range(CHECKOUTS)))


def reprice(engine):
    with engine.begin() as connection:
        connection.execute(sa.update(Product).values(price=Product.price + 1))


def main(url):
    engine = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    Base.metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(sa.insert(Brand), [{"id": n, "name": f"brand{n}"} for n in range(100)])
        rows = [{"name": f"oak lamp w{n}", "price": n, "stock": 9, "brand_id": n % 100} for n in range(PRODUCTS)]
        connection.execute(sa.insert(Product), rows)
    ways = {"columns": {"columns": ["name", "price"]}, "document": {"document": as_document, "depends_on": [Brand]}}
    with SearchStore(engine, table_prefix="search_") as store:
        for name, how in ways.items():
            plain = seconds(lambda: checkouts(engine)), seconds(lambda: reprice(engine))
            tracker = track(store, Product, **how)
            tracker.backfill()
            bought = seconds(lambda: checkouts(engine))
            repriced = seconds(lambda: reprice(engine))
            print(
                f"{name}: checkouts at {plain[0] / bought:.2f} of untracked throughput; repricing takes "
                f"{repriced:.2f} s against {plain[1]:.2f}; catching up {seconds(lambda: len(store)):.1f} s"
            )
            tracker.uninstall()
    engine.dispose()


if __name__ == "__main__":
    main(sys.argv[1])
