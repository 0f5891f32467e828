"""Django's own test runner runs these."""

from io import StringIO

from django.core.management import call_command
from django.core.paginator import Paginator
from django.db import transaction
from django.test import TestCase, TransactionTestCase

from searchstore import SettingsError
from searchstore.integrations.django import search, store_for, track
from shop.apps import as_document
from shop.models import Bargain, Brand, Note, Product, Tag


def names(query, rows=Product):
    return [each.name for each in search(rows, query)]


class Checks:
    def setUp(self):
        assert len(store_for(Product)) == 0

    def assert_in_step(self):
        expected = {str(each.pk): as_document(each) | {"id": str(each.pk)} for each in Product.objects.all()}
        assert {each["id"]: each for each in store_for(Product).export()} == expected

    def test_the_index_shares_the_fate_of_atomic(self):
        with transaction.atomic():
            Product.objects.create(name="kept lamp")
            with self.assertRaises(ZeroDivisionError), transaction.atomic():
                Bargain.objects.create(name="lost lamp")
                assert names("lost") == ["lost lamp"]
                raise ZeroDivisionError
        assert names("lamp") == ["kept lamp"]
        assert store_for(Product).check().problems == []

    def test_related_rows_are_followed(self):
        brand, red, sale = Brand.objects.create(name="Oak"), *(Tag.objects.create(name=n) for n in ("red", "sale"))
        lamp = Product.objects.create(name="lamp", brand=brand)
        brand.name, red.name = "Elm", "crimson"
        for change in (
            lambda: lamp.tags.add(red),
            lambda: sale.product_set.add(lamp),
            brand.save,
            red.save,
            sale.product_set.clear,
            red.delete,
            brand.delete,
            Product.objects.all().delete,
        ):
            before = list(store_for(Product))
            change()
            assert list(store_for(Product)) != before
            self.assert_in_step()

    def test_a_filtered_queryset_is_ranked_and_paged(self):
        for n in range(30):
            Product.objects.create(name="lamp 100% o'clock " + "x " * n, stock=n % 2)
        found = search(Product.objects.filter(stock=1), "lamp 100% o'clock {}")
        pages = Paginator(found, 10)
        assert (pages.count, [each.name.count("x") for each in pages.page(2)]) == (15, [21, 23, 25, 27, 29])
        hit = store_for(Product).search("lamp 100% o'clock")[1]
        self.assertAlmostEqual(search(Product, "lamp 100% o'clock").get(pk=hit.id).search_score, hit.score)
        assert names("zeppelin") == names("") == []

    def test_uuid_keys_and_default_columns(self):
        note = Note.objects.create(text="강남역에서 만나요")
        assert list(search(Note.objects, "강남역")) == [note]
        assert search(Note, "강남역")[0].search_score > 0
        assert store_for(Note)[note.pk].keys() == {"id", "text", "written"}

    def test_backfill_catches_up_with_what_sends_no_signal(self):
        Product.objects.bulk_create(Product(name=f"lamp {n}") for n in range(600))
        call_command("search_backfill", "shop.Product", stdout=(printed := StringIO()))
        assert (printed.getvalue(), len(names("lamp"))) == ("shop.Product: 600 documents changed\n", 600)

    def test_what_cannot_be_followed_is_refused(self):
        for options in ({"columns": ["nmae"]}, {"document": as_document, "depends_on": ["stock"]}):
            with self.assertRaises(SettingsError):
                track(Product, **options)
        with self.assertRaisesRegex(SettingsError, "Product.tags.*add 'tags'"):
            track(Product, document=as_document, depends_on=["brand"])
        with self.assertRaisesRegex(SettingsError, "add 'product__brand'"):
            track(Tag, document=lambda tag: {"b": [p.brand for p in tag.product_set.all()]}, depends_on=["product"])


class InOneTransaction(Checks, TestCase):
    pass


class Committing(Checks, TransactionTestCase):
    pass
