"""pytest-django runs these."""

import json
from contextlib import closing, contextmanager
from io import StringIO

import pytest
from asgiref.sync import async_to_sync
from django.contrib import admin
from django.core.management import call_command
from django.core.paginator import Paginator
from django.db import connection, connections, transaction
from django.test import RequestFactory
from shop.apps import as_document
from shop.models import Bargain, Brand, Item, Note, Person, Tag
from support.tracking import Promises, held

from searchstore import SettingsError
from searchstore.integrations.django import SearchAdminMixin, search, store_for, track
from searchstore.integrations.django.tracking import TRACKERS

on_postgres = pytest.mark.skipif(connection.vendor != "postgresql", reason="only PostgreSQL has schemas")


class Catalogue:
    def __init__(self):
        self.store, self.tracker, self.is_sqlite = store_for(Item), TRACKERS[Item], connection.vendor == "sqlite"

    def run(self, sql, on=connection):
        with on.cursor() as cursor:
            cursor.execute(sql)

    def elsewhere(self, sql):
        with closing(connections.create_connection("default")) as other:
            other.ensure_connection()
            other.connection.execute(sql)

    @contextmanager
    def transaction(self):
        with transaction.atomic():
            yield self.run, self.store

    def expected(self):
        return {str(each.pk): as_document(each) | {"id": str(each.pk)} for each in Item.objects.exclude(name="draft")}


@pytest.fixture
def catalogue(transactional_db):
    return Catalogue()


class TestOnDjango(Promises):
    pass


@pytest.fixture
def retracked():
    before = dict(TRACKERS)
    yield
    TRACKERS.update(before)


def names(query, rows=Item, **options):
    return [each.name for each in search(rows, query, **options)]


pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.django_db
def test_the_index_shares_the_fate_of_atomic():
    Item.objects.create(name="kept lamp")
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Bargain.objects.create(name="lost lamp")
        assert names("lost") == ["lost lamp"]
        raise ZeroDivisionError
    assert names("lamp") == ["kept lamp"]


def test_every_way_to_write_is_followed(catalogue):
    brand, red, sale = Brand.objects.create(name="Oak"), *(Tag.objects.create(name=n) for n in ("red", "sale"))
    lamp = Item.objects.create(name="lamp")
    for change in (
        lambda: brand.item_set.add(lamp),
        lambda: lamp.tags.add(red),
        lambda: sale.item_set.add(lamp),
        lambda: Tag.objects.filter(name="red").update(name="crimson"),
        lambda: Item.objects.bulk_create([Item(name="desk"), Item(name="rug")]),
        sale.item_set.clear,
        red.delete,
        brand.delete,
        Item.objects.all().delete,
    ):
        before = held(catalogue.store)
        change()
        assert before != held(catalogue.store) == catalogue.expected()


def test_a_symmetrical_relation_is_followed_from_both_ends():
    ann, bo = (Person.objects.create(name=name) for name in ("Ann", "Bo"))
    ann.friends.add(bo)
    assert {each["name"]: each["friends"] for each in store_for(Person)} == {"Ann": ["Bo"], "Bo": ["Ann"]}


def test_a_filtered_queryset_is_ranked_paged_limited_and_counted():
    for n in range(30):
        Item.objects.create(name="lamp 100% o'clock " + "x " * n, stock=n % 2)
    in_stock = Item.objects.filter(stock=1)
    pages = Paginator(search(in_stock, "lamp 100% o'clock {}"), 10)
    assert pages.count == 15
    assert [each.name.count("x") for each in pages.page(2)] == [21, 23, 25, 27, 29]
    assert [name.count("x") for name in names("lamp", in_stock, limit=2, offset=1)] == [3, 5]
    assert store_for(in_stock).search("lamp", facets=["brand"]).facets == {"brand": {None: 15}}
    hit = store_for(Item).search("lamp 100% o'clock")[1]
    assert search(Item, "lamp 100% o'clock").get(pk=hit.id).search_score == pytest.approx(hit.score)
    assert names("zeppelin") == names("") == []


def test_uuid_keys_and_default_columns():
    note = Note.objects.create(text="강남역에서 만나요")
    assert list(search(Note.objects, "강남역")) == [note]
    assert store_for(Note)[note.pk].keys() == {"id", "text", "written"}


def test_an_async_view_can_search():
    async def view():
        await Item.objects.acreate(name="lamp")
        return [each.name async for each in search(Item, "lamp")]

    assert async_to_sync(view)() == ["lamp"]


def test_loaddata_may_refer_forward(tmp_path):
    rows = [("item", {"name": "lamp", "brand": 7, "stock": 1}), ("brand", {"name": "Oak"})]
    fixture = tmp_path / "rows.json"
    fixture.write_text(json.dumps([{"model": f"shop.{name}", "pk": 7, "fields": fields} for name, fields in rows]))
    call_command("loaddata", fixture, verbosity=0)
    assert names("oak") == ["lamp"]


def test_backfill_follows_a_changed_function_in_few_queries(retracked, django_assert_max_num_queries):
    brand = Brand.objects.create(name="Oak")
    Item.objects.bulk_create(Item(name=f"lamp {n}", brand=brand) for n in range(600))
    assert len(store_for(Item)) == 600
    track(Item, document=lambda item: as_document(item) | {"new": "yes"}, depends_on=["brand", "tags"])
    with django_assert_max_num_queries(20):
        call_command("search_backfill", "shop.Item", stdout=(printed := StringIO()))
    assert printed.getvalue() == "shop.Item: 600 documents changed\n"


def test_a_changed_weight_reindexes(retracked):
    Note.objects.create(text="lamp")
    track(Note, fields={"text": 2})
    Note.objects.create(text="lamp")
    assert store_for(Note).stats()["fields"] == {"text": 2}
    assert search(Note, "lamp").count() == 2


def test_what_cannot_be_followed_is_refused(retracked):
    for options in ({"columns": ["nmae"]}, {"document": as_document, "depends_on": ["stock"]}):
        with pytest.raises(SettingsError):
            track(Item, **options)
    track(Item, document=as_document, depends_on=["brand"])
    Item.objects.create(name="lamp")
    with pytest.raises(SettingsError, match="depends_on does not name"):
        names("lamp")


def test_the_admin_ranks_until_a_column_is_sorted(admin_user):
    class ItemAdmin(SearchAdminMixin, admin.ModelAdmin):
        list_display = ("name",)

    def listed(**parameters):
        request = RequestFactory().get("/", parameters)
        request.user = admin_user
        return [each.name for each in ItemAdmin(Item, admin.AdminSite()).get_changelist_instance(request).result_list]

    Item.objects.bulk_create(Item(name=name) for name in ("a big old lamp", "lamp", "desk"))
    assert listed(q="lam") == ["lamp", "a big old lamp"]
    assert listed(q="lam", o="1") == ["a big old lamp", "lamp"]


@on_postgres
def test_each_schema_has_an_index_of_its_own(catalogue):
    Note.objects.create(text="shared lamp")
    catalogue.run("CREATE SCHEMA acme; CREATE TABLE acme.shop_note (LIKE shop_note INCLUDING ALL)")
    try:
        catalogue.run("SET search_path = acme, public")
        Note.objects.create(text="acme lamp")
        assert [each["text"] for each in store_for(Note)] == ["acme lamp"]
    finally:
        catalogue.run("RESET search_path; DROP SCHEMA acme CASCADE")
    assert [each["text"] for each in store_for(Note)] == ["shared lamp"]
