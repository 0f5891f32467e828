import json
import os

DATABASES = {"default": json.loads(os.environ["SITE_DATABASE"])}
INSTALLED_APPS = ["shop", "searchstore.integrations.django", "django.contrib.contenttypes", "django.contrib.auth"]
SECRET_KEY = "for tests"
