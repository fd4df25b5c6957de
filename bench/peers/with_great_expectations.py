"""with_great_expectations.py DIR: workload W."""

import json
from collections import defaultdict

import great_expectations as gx
import job
import pandas as pd
from great_expectations import expectations as expect

context = gx.get_context(mode="ephemeral")
context.variables.progress_bars = {"globally": False}
suite = gx.ExpectationSuite(
    "suppliers",
    [
        expect.ExpectColumnValuesToBeUnique(column="id"),
        *(expect.ExpectColumnValuesToNotBeNull(column=term) for term in job.REQUIRED),
        *(
            expect.ExpectColumnValuesToMatchRegex(column=t, regex=p)
            for t, p in job.PATTERNS.items()
        ),
        *(expect.ExpectColumnValuesToBeInSet(column=t, value_set=v) for t, v in job.LISTS.items()),
    ],
)
records = pd.read_csv(job.DATA, dtype=str, keep_default_na=False, na_values=[""])
asset = context.data_sources.add_pandas("files").add_dataframe_asset("suppliers")
batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": records})
wanted = {"result_format": "COMPLETE", "return_unexpected_index_query": False}

reasons = defaultdict(list)
for outcome in batch.validate(suite, result_format=wanted).results:
    check = outcome.expectation_config
    for row in outcome.result["unexpected_index_list"]:
        reasons[row].append(f"{check.kwargs['column']}.{check.type}")
records["reasons"] = pd.Series({row: "; ".join(each) for row, each in reasons.items()})
passed = records[records["reasons"].isna()].drop(columns="reasons")
passed.to_csv(job.PASSED, index=False)
records.dropna(subset="reasons").to_csv(job.FAILED, index=False)
print(json.dumps({"passed": len(passed), "failures": sum(map(len, reasons.values()))}))
