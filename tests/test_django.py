import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*arguments, **environment):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests/django_site")])
    environment = os.environ | environment | {"PYTHONPATH": paths}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_project_passes_under_djangos_test_runner(target):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": target}
    if "://" in target:
        url = sa.make_url(target)
        options = {"host": url.host, "port": url.port, "user": url.username, "password": url.password, **url.query}
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.database, "OPTIONS": options}
    done = run("-m", "django", "test", "shop.checks", "--settings=site_settings", SITE_DATABASE=json.dumps(database))
    assert "Ran 12 tests" in done.stderr


def test_the_example():
    printed = run(ROOT / "examples/django_shop.py").stdout
    assert printed == "['Wireless headphones', 'Wireless charger for headphones and phones']\n"
