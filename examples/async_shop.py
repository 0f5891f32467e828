"""A shop on FastAPI. The index lives in the shop's database, and changes in the shop's transactions.

Run it with `uvicorn async_shop:app`. It needs the `serve` extra and aiosqlite.
"""

from contextlib import asynccontextmanager
from typing import Annotated

import sqlalchemy as sa
from fastapi import FastAPI, Query
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from searchstore import AsyncSearchStore, Facet
from searchstore.integrations.orm import track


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
    brand_id: Mapped[int] = mapped_column(sa.ForeignKey("brands.id"), index=True)
    brand: Mapped[Brand] = relationship()


def as_document(product: Product) -> dict:
    return {"name": product.name, "brand": product.brand.name, "price": product.price}


engine = create_async_engine("sqlite+aiosqlite:///shop.db")
sessions = async_sessionmaker(engine)
store = AsyncSearchStore(engine, fields={"name": 2, "brand": 1}, table_prefix="search_")


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with store:
        track(store, Product, document=as_document, depends_on=[Product.brand])
        yield
    await engine.dispose()


app = FastAPI(lifespan=lifespan)


@app.put("/brands/{id}")
async def put_brand(id: int, name: str) -> None:
    async with sessions.begin() as session:
        await session.merge(Brand(id=id, name=name))


@app.post("/products")
async def add_product(name: str, price: float, brand_id: int) -> None:
    async with sessions.begin() as session:
        session.add(Product(name=name, price=price, brand_id=brand_id))


@app.get("/search")
async def search(q: str, brand: Annotated[list[str] | None, Query()] = None) -> dict:
    """One search fills the page: the hits, their number, the brands to tick and the price bands."""
    facets = [Facet("brand", multi=True), Facet("price", ranges=[50, 100])]
    results = await store.search(q, where={"brand": {"$in": brand}} if brand else None, facets=facets, count=True)
    return results.as_json()
