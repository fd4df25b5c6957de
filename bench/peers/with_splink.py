"""with_splink.py FILE OUT.csv: the entities of match_workload.py's suppliers, by Splink on DuckDB.

It is set up by hand for these columns, and trains without labels.
"""

import sys

import duckdb
import splink.comparison_level_library as levels
import splink.comparison_library as comparisons
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

THRESHOLD = 0.5  # the best F1 of those tried, from 0.02 upward
# Sister companies share an address, a phone and a domain, which the model takes for three proofs.
# A gamma is the level of a comparison: -1 for a blank, and 0 for no likeness.
NO_SISTERS = "gamma_vat = 1 or (gamma_vat = -1 and gamma_name > 0)"
LEGAL_FORMS = (
    "gmbh (u )?co kg|gesellschaft mbh|gmbh|aktiengesellschaft|ag|ltd|limited|plc|llp"
    "|sarl|sas|sa|societe anonyme|srl|spa|snc|bv|nv|vof"
)
STREET_KINDS = (
    r"(strasse|straat|str)\b"
    r"|\b(road|rd|street|st|avenue|ave|av|boulevard|bd|rue|via|viale|vle|piazza|pza)\b"
)
SHORT_WORDS = {
    **{"intl": "international", "svcs": "services", "eng": "engineering", "mfg": "manufacturing"},
    **{"tech": "technologies", "constr": "construction", "distrib": "distribution"},
    **{"maschbau": "maschinenbau", "elektro": "elektrotechnik", "costr": "costruzioni"},
    "grooth": "groothandel",
}
SPELT_OUT = " ".join(f"when '{short}' then '{word}'" for short, word in SHORT_WORDS.items())
NORMALIZE = f"""
create macro plain(text) as trim(regexp_replace(
    strip_accents(replace(replace(replace(replace(replace(
        lower(text), 'ä', 'ae'), 'ö', 'oe'), 'ü', 'ue'), 'ß', 'ss'), '.', '')),
    '[^a-z0-9]+', ' ', 'g'));
create table suppliers as
with cleaned as (
    select
        id,
        country,
        list_transform(
            string_split(regexp_replace(plain(name), ' ({LEGAL_FORMS})$', ''), ' '),
            lambda word: case word {SPELT_OUT} else word end
        ) as parts,
        replace(regexp_replace(plain(street), '{STREET_KINDS}', '', 'g'), ' ', '') as street,
        postcode,
        plain(city) as city,
        regexp_replace(replace(vat, ' ', ''), '^[A-Z][A-Z]', '') as vat,
        right(regexp_replace(phone, '[^0-9]', '', 'g'), 9) as phone,
        split_part(lower(email), '@', 2) as domain
    from records
)
select
    * exclude (parts),
    array_to_string(parts, ' ') as name,
    array_to_string(list_sort(parts), ' ') as words,
    left(words, 1) as initial
from cleaned
"""


def near(column):
    return f"levenshtein({column}_l, {column}_r) <= 2"


def exact(column):
    return levels.ExactMatchLevel(column, term_frequency_adjustments=True)


def identifier(column):
    """Equal ones are too rare for a sample to show, so their u is given."""
    equal = levels.ExactMatchLevel(column).configure(u_probability=1e-6, fix_u_probability=True)
    return comparisons.CustomComparison(
        [levels.NullLevel(column), equal, levels.ElseLevel()], column
    )


NAME = comparisons.CustomComparison(
    [
        levels.NullLevel("name"),
        exact("words"),
        # The cheap test comes first, which spares most of the time of sampling.
        levels.CustomLevel(f"initial_l = initial_r and ({near('name')} or {near('words')})"),
        levels.ElseLevel(),
    ],
    "name",
)
# The parts of an address change together, so as separate comparisons they would count thrice.
ADDRESS = comparisons.CustomComparison(
    [
        levels.NullLevel("street"),
        levels.CustomLevel(f"(postcode_l = postcode_r or city_l = city_r) and {near('street')}"),
        exact("postcode"),
        exact("city"),
        levels.ElseLevel(),
    ],
    "address",
)
SETTINGS = SettingsCreator(
    link_type="dedupe_only",
    unique_id_column_name="id",
    comparisons=[NAME, ADDRESS, *map(identifier, ("vat", "phone", "domain"))],
    blocking_rules_to_generate_predictions=[
        block_on("vat"),
        block_on("phone"),
        block_on("domain"),
        block_on("street", "city"),
        block_on("words", "city"),
        block_on("postcode", "substr(name, 1, 4)"),
    ],
)


def trained(source):
    connection = duckdb.connect()
    connection.read_csv(source, all_varchar=True).create("records")
    connection.execute(NORMALIZE)
    database = DuckDBAPI(connection)
    linker = Linker(database.register("suppliers"), SETTINGS, log_level="WARNING")
    training = linker.training
    training.estimate_probability_two_random_records_match(
        [block_on("vat"), block_on("words", "postcode")], recall=0.75
    )
    training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
    for rule in (block_on("vat"), block_on("words", "postcode")):
        training.estimate_parameters_using_expectation_maximisation(
            rule, estimate_without_term_frequencies=True
        )
    return connection, linker


def main(source, target):
    connection, linker = trained(source)
    pairs = linker.inference.predict(threshold_match_probability=THRESHOLD)
    pairs = pairs.query_sql(f"select * from {{this}} where {NO_SISTERS}")
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, THRESHOLD)
    entities = f"select cluster_id, records.* from {clusters.physical_name} join records using (id)"
    connection.sql(entities).write_csv(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
