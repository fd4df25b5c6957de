"""Records get their identities and their forms, and the forms are counted and grouped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fcd.matching import candidates
from fcd.matching.candidates import candidate_keys, count_pairs, in_groups
from fcd.matching.pairs import Comparer
from fcd.matching.rarity import KEY, ROW, Counts, counted_keys
from fcd.matching.records import FORM, IDENTITY, forms_of
from fcd.rules.match import MatchSettings
from fcd.spark.blocks import Packet
from fcd.spark.matching.buckets import BUCKET, Bucket, Buckets, Rows, addressed, counted, staying
from fcd.spark.matching.sample import Compared
from fcd.tables.table import RECORD

RULE, COUNT = "rule", "count"
FORM_COUNT = "distinct forms"
"""Among the totals, this counts the distinct forms. A rule's position counts its pairs."""

_ORIGIN = "origin"


@dataclass(frozen=True)
class FormSteps:
    buckets: Buckets
    compared: Compared
    settings: MatchSettings

    def spell(self, _number: int, bucket: Bucket) -> Iterator[Packet]:
        """Send the records and their forms to the forms' buckets."""
        records = bucket[Rows.RECORDS]
        compared = self.compared(records)
        identified = replace(compared, frame=compared.frame.with_columns(records[IDENTITY]))
        forms = forms_of(identified, self.settings)
        yield from self.buckets.sent(Rows.RECORDS, records.with_columns(forms[FORM]), FORM)
        yield from self.buckets.sent(Rows.FORMS, distinct(forms.hstack([records[RECORD]])), FORM)

    def send_keys(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        """Send each key to its bucket. However many forms have it, few rows are sent."""
        forms = distinct(bucket[Rows.FORMS])
        yield from staying(number, Rows.FORMS, forms)
        yield from staying(number, Rows.RECORDS, bucket[Rows.RECORDS])
        yield counted({FORM_COUNT: forms.height})
        counts = _counted_keys(forms, self.settings).group_by(KEY).len(COUNT)
        counts = counts.with_columns(pl.col(COUNT).cast(pl.Int64), pl.lit(number).alias(_ORIGIN))
        yield from self.buckets.sent(Rows.COUNTED, counts, KEY)
        found = []
        for position, rule in enumerate(self.settings.candidates):
            keys = candidate_keys(forms, rule, self.settings).unique()
            # One form too many is enough to show that a key pairs nothing.
            keys = keys.filter(pl.int_range(pl.len()).over(KEY) <= rule.at_most)
            own = pl.lit(position, pl.UInt8).alias(RULE)
            found.append(keys.with_columns(forms[FORM].gather(keys[ROW]), own).drop(ROW))
        yield from self.buckets.sent(Rows.CANDIDATE_KEYS, pl.concat(found), KEY)

    def add_up(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        """Return the counts to the buckets that have their keys, and keep the keys that pair."""
        if Rows.COUNTED in bucket:
            counts = bucket[Rows.COUNTED].with_columns(pl.col(COUNT).sum().over(KEY))
            repeated = counts.filter(pl.col(COUNT) > 1).rename({_ORIGIN: BUCKET})
            yield from addressed(Rows.COUNTS, repeated)
        if Rows.CANDIDATE_KEYS in bucket:
            for (position,), keys in bucket[Rows.CANDIDATE_KEYS].group_by(RULE):
                at_most = self.settings.candidates[position].at_most
                groups = in_groups(keys.rename({FORM: ROW}), at_most)
                yield counted({position: count_pairs(groups)})
                yield from staying(number, Rows.GROUPS, groups.rename({ROW: FORM}))


def distinct(forms: pl.DataFrame) -> pl.DataFrame:
    """Give each form once, in the order of their first records, as the local engine has them."""
    return forms.sort(RECORD).unique(FORM, keep="first", maintain_order=True)


def rarity_of(forms: pl.DataFrame, counts: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    """Put each form beside the counts that it needs."""
    needed = _counted_keys(forms, settings).join(counts, on=KEY)
    return needed.with_columns(forms[FORM].gather(needed[ROW])).drop(ROW)


def comparer_of(bucket: Bucket, settings: MatchSettings, total: int) -> Comparer:
    """Make a comparer of the forms that have come to a bucket, among a `total` of forms."""
    none = pl.DataFrame(schema={KEY: pl.UInt64, COUNT: pl.Int64})
    rarity = bucket.get(Rows.RARITY, none).unique(KEY).sort(KEY)
    counts = Counts(total, rarity[KEY].to_numpy(), rarity[COUNT].to_numpy())
    return Comparer(distinct(bucket[Rows.FORMS]), settings, counts)


def rows_of(forms: pl.DataFrame, wanted: pl.Series) -> candidates.Rows:
    """Find the rows of these forms, all of which are there."""
    known = forms[FORM].to_numpy()
    order = np.argsort(known)
    return order[known[order].searchsorted(wanted.to_numpy())]


def _counted_keys(forms: pl.DataFrame, settings: MatchSettings) -> pl.DataFrame:
    return pl.concat(each.select(ROW, KEY) for each in counted_keys(forms, settings))
