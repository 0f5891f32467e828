"""A shop on SQLAlchemy. The index lives in the shop's database and changes in the shop's transactions."""

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from searchstore import SearchStore
from searchstore.integrations.orm import track


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "products"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    category: Mapped[str]
    price: Mapped[float]
    stock: Mapped[int]


engine = sa.create_engine("sqlite://")
Base.metadata.create_all(engine)
store = SearchStore(engine, fields={"name": 2, "category": 1}, table_prefix="search_")
track(store, Product, ["name", "category", "price"])

with Session(engine) as session:
    session.add_all(
        [
            Product(name="Wireless headphones", category="audio", price=199, stock=3),
            Product(name="Wireless speaker", category="audio", price=89, stock=0),
            Product(name="Wireless charger", category="power", price=25, stock=12),
        ]
    )
    session.execute(sa.update(Product).where(Product.category == "audio").values(price=Product.price - 50))
    session.commit()

    results = store.using(session).search("wireless", where={"price": {"$lte": 150}}, facets=["category"])
    print("Up to 150:", results.facets["category"])

    # The stock is not indexed, so join the search to the table that has it.
    found = store.using(session).selectable("wireless audio")
    in_stock = (
        sa.select(Product.name).join(found, sa.cast(found.c.key, sa.Integer) == Product.id).where(Product.stock > 0)
    )
    print("In stock:", session.scalars(in_stock.order_by(found.c.score.desc())).all())
