"""The stages run on Spark as they do locally. Importing any module but `session` needs pyspark.

Spark moves and keeps blocks of records, which are opaque to it, and Polars works on them inside
`mapInArrow`. So the answers are the local engine's, and no user's name or pattern reaches the JVM.
"""
