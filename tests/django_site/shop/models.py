import uuid

from django.db import models


class Brand(models.Model):
    name = models.TextField()


class Tag(models.Model):
    name = models.TextField()


class Product(models.Model):
    name = models.TextField()
    stock = models.IntegerField(default=1)
    brand = models.ForeignKey(Brand, models.SET_NULL, null=True)
    tags = models.ManyToManyField(Tag)


class Bargain(Product):
    class Meta:
        proxy = True


class Note(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    text = models.TextField()
    written = models.DateTimeField(auto_now=True)
    scan = models.BinaryField(default=b"\xff")
