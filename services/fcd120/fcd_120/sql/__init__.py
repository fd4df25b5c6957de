"""SQL lineage is derived from views: that of their columns, and that of single rows.

`catalog` and `scripts` give the definitions, of a live database and of files; `columns` finds what
each column is made of, and `events` says so in OpenLineage. `drill` traces one row.

Only commands use this package. The server opens no database that a message or a page names.
"""
