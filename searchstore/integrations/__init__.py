"""The store inside other libraries: SQLAlchemy's ORM, and LangChain."""
