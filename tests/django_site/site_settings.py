import json
import os

DATABASES = {"default": json.loads(os.environ["SITE_DATABASE"])}
INSTALLED_APPS = ["shop", "searchstore.integrations.django"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
