import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def run(*arguments, **environment):
    paths = os.pathsep.join([str(ROOT), str(ROOT / "tests"), str(ROOT / "tests/django_site")])
    environment = os.environ | environment | {"PYTHONPATH": paths}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    return done


def test_a_project_passes_under_pytest_django(target):
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": target, "TEST": {"NAME": target}}
    if "://" in target:
        url = sa.make_url(target)
        options = {"host": url.host, "port": url.port, "user": url.username, "password": url.password, **url.query}
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.database, "OPTIONS": options}
    site = ROOT / "tests/django_site"
    done = run("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", site, SITE_DATABASE=json.dumps(database))
    assert " passed" in done.stdout


def test_the_example():
    printed = run(ROOT / "examples/django_shop.py").stdout
    assert printed == "['Wireless headphones', 'Wireless charger for headphones and phones']\n"
