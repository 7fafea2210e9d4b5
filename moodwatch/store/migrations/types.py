"""Column types that behave alike in both databases."""

import sqlalchemy

# Ordered by code point, whatever the server's locale.
Text = sqlalchemy.Text().with_variant(sqlalchemy.Text(collation="C"), "postgresql")
# SQLite's INTEGER has 64 bits, and only a key of that very type is an alias of the row number.
Integer = sqlalchemy.BigInteger().with_variant(sqlalchemy.Integer, "sqlite")
