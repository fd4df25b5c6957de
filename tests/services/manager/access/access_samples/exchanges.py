PARAMETERS = {
    "show_impact": lambda names: {"message": names["message"]},
    "list_exchanges": lambda names: {"feed": names["thing"]},
    "set_expectation": lambda names: {"node_id": names["lineage_job"]},
}
BODIES = {"set_expectation": {"schedule": "1d"}}
