"""The data dictionary: concepts, vocabularies, rule sets and reference lists."""
