"""Tables, connections and migrations. This is the only package that knows SQLite from PostgreSQL."""

from searchstore.database.base import Database
from searchstore.database.dialect import Select
from searchstore.database.opening import Target, open_database
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction
from searchstore.tables import ValueType

__all__ = ["Database", "Schema", "Select", "Target", "Transaction", "ValueType", "open_database"]
