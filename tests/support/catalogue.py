"""Mapped classes with every kind of relationship."""

import sqlalchemy as sa
from sqlalchemy.ext.associationproxy import association_proxy
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Named(Base):
    __abstract__ = True
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class Country(Named):
    __tablename__ = "countries"
    brands: Mapped[list[Brand]] = relationship(viewonly=True)


class Brand(Named):
    __tablename__ = "brands"
    country_id: Mapped[int | None] = mapped_column(sa.ForeignKey("countries.id"))
    country: Mapped[Country | None] = relationship()


class Tag(Named):
    __tablename__ = "tags"


LINKS = sa.Table(
    "links",
    Base.metadata,
    sa.Column("item_id", sa.ForeignKey("items.id", ondelete="CASCADE")),
    sa.Column("tag_id", sa.ForeignKey("tags.id", ondelete="CASCADE")),
)


class Item(Named):
    __tablename__ = "items"
    photo: Mapped[bytes | None]
    brand_id: Mapped[int | None] = mapped_column(sa.ForeignKey("brands.id"))
    brand: Mapped[Brand | None] = relationship()
    tags: Mapped[list[Tag]] = relationship(secondary=LINKS)
    tag_names = association_proxy("tags", "name")

    @property
    def label(self):
        return f"{self.brand.name} {self.name}"


Item.brand_name = column_property(sa.select(Brand.name).where(Brand.id == Item.brand_id).scalar_subquery())


def as_document(item):
    brand = item.brand and [item.brand.name, item.brand.country and item.brand.country.name]
    return {"name": item.name, "brand": brand, "tags": sorted(tag.name for tag in item.tags)}
