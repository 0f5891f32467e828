"""A shop on Django, in one file. A real project calls `track` in an AppConfig's `ready`."""

import django
from django.conf import settings
from django.core.paginator import Paginator
from django.db import connection, models, transaction

from searchstore.integrations.django import search, track

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
django.setup()


class Product(models.Model):
    name = models.TextField()
    stock = models.IntegerField()

    class Meta:
        app_label = "shop"


with connection.schema_editor() as editor:
    editor.create_model(Product)
track(Product, ["name"])

with transaction.atomic():
    Product.objects.create(name="Wireless headphones", stock=3)
    Product.objects.create(name="Wireless speaker", stock=0)
    Product.objects.create(name="Wireless charger for headphones and phones", stock=12)

in_stock = search(Product.objects.filter(stock__gt=0), "wireless headphones")
print([product.name for product in Paginator(in_stock, 10).page(1)])
