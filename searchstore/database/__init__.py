"""Connections, transactions and migrations. This is the only package that knows SQLite from PostgreSQL."""

from searchstore.database.base import Database
from searchstore.database.dialect import Select
from searchstore.database.opening import Target, borrowing, connect
from searchstore.database.statements import Schema
from searchstore.database.transaction import Transaction

__all__ = ["Database", "Schema", "Select", "Target", "Transaction", "borrowing", "connect"]
