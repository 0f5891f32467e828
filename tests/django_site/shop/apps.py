from django.apps import AppConfig
from support.tracking import shown

from searchstore.integrations.django import track


def as_document(item):
    tags = sorted(tag.name for tag in item.tags.all())
    return shown({"name": item.name, "brand": item.brand and item.brand.name, "tags": tags})


def with_friends(person):
    return {"name": person.name, "friends": [each.name for each in person.friends.all()]}


class Shop(AppConfig):
    name = "shop"

    def ready(self):
        track(self.get_model("Item"), document=as_document, depends_on=["brand", self.get_model("Tag")])
        track(self.get_model("Note"), fields=["text"])
        track(self.get_model("Person"), document=with_friends, depends_on=["friends"])
