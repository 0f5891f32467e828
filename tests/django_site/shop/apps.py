from django.apps import AppConfig

from searchstore.integrations.django import track


def as_document(product):
    tags = [tag.name for tag in product.tags.order_by("name")]
    return {"name": product.name, "brand": product.brand and product.brand.name, "tags": tags}


class Shop(AppConfig):
    name = "shop"

    def ready(self):
        track(self.get_model("Product"), document=as_document, depends_on=["brand", self.get_model("Tag")])
        track(self.get_model("Note"), fields=["text"])
