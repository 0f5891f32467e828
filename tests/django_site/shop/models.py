import uuid

from django.db import models


class Brand(models.Model):
    name = models.TextField()

    class Meta:
        db_table = "brands"


class Tag(models.Model):
    name = models.TextField()

    class Meta:
        db_table = "tags"


class Item(models.Model):
    name = models.TextField()
    stock = models.IntegerField(db_default=1)
    brand = models.ForeignKey(Brand, models.SET_NULL, null=True)
    tags = models.ManyToManyField(Tag, db_table="links")

    class Meta:
        db_table = "items"


class Bargain(Item):
    class Meta:
        proxy = True


class Note(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    text = models.TextField()
    written = models.DateTimeField(auto_now=True)
    scan = models.BinaryField(default=b"\xff")


class Person(models.Model):
    name = models.TextField()
    friends = models.ManyToManyField("self")
