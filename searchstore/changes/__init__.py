"""The log in which triggers note the changed rows of an application's tables, whoever changes them and however."""
