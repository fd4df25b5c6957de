"""Spark runs the steps of `fcd.matching` on buckets of rows, and so gives the same result.

The driver holds the sample that settings are learnt from, and a few totals.
"""

from dataclasses import replace

from pyspark.sql import DataFrame

from fcd.matching import match_records
from fcd.matching.records import Records
from fcd.rules.match import MatchSettings
from fcd.spark.matching.buckets import Buckets, Rows, Storage, in_place, only, totals_in
from fcd.spark.matching.components import lowest_linked
from fcd.spark.matching.entities import EntitySteps, Results
from fcd.spark.matching.forms import FORM_COUNT, FormSteps
from fcd.spark.matching.pairs import LINK_COUNT, PairSteps
from fcd.spark.matching.sample import Compared


def match_on_cluster(
    records: DataFrame,
    sample: Records,
    compared: Compared,
    settings: MatchSettings,
    results: Results,
    buckets: Buckets,
    storage: Storage,
) -> DataFrame:
    """Match identified records by complete settings, and give the packets that `results` make."""
    # Settings that cannot be used fail here, with the words that they get on one machine.
    match_records(replace(sample, frame=sample.frame.head(2)), settings)
    keep, step = storage.keep, buckets.step
    by_form = FormSteps(buckets, compared, settings)
    forms = keep(step(by_form.send_keys, in_place(by_form.spell, records)))
    keys = keep(step(by_form.add_up, only(forms, Rows.COUNTED, Rows.CANDIDATE_KEYS)))
    totals, groups = totals_in(forms, keys), only(keys, Rows.GROUPS)

    by_pair = PairSteps(buckets, settings, totals[FORM_COUNT])
    by_pair.refuse_too_many(groups, totals)
    pairs = keep(in_place(by_pair.pair, groups))
    own = only(forms, Rows.FORMS)
    wanted = step(by_pair.send_forms, own, only(keys, Rows.COUNTS), only(pairs, Rows.WANTED))
    scored = keep(step(by_pair.score, own, wanted, only(pairs, Rows.CANDIDATES)))
    links = lowest_linked(only(scored, Rows.LINKS), totals_in(scored)[LINK_COUNT], buckets, storage)

    by_entity = EntitySteps(buckets, settings, totals[FORM_COUNT], results)
    whole = only(forms, Rows.FORMS, Rows.RECORDS), only(scored, Rows.RARITY, Rows.LIKELY)
    joined = keep(step(by_entity.join, step(by_entity.gather, *whole, links)))
    ends = only(joined, Rows.ENDS, Rows.FORMS, Rows.RARITY, Rows.RECORDS)
    unsure = keep(step(by_entity.choose, step(by_entity.meet, ends)))
    return joined.union(unsure)
