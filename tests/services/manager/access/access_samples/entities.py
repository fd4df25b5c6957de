BODIES = {
    "add_entity_set": lambda names: {"name": "mine", "feeds": [names["thing"]]},
    "add_member": lambda names: {"feed": names["thing"]},
    "add_golden_feed": lambda names: {"name": "mine", "destination": names["application"]},
    "decide_on_entity": {"kind": "different", "record": 1},
    "ask_for_like_entities": {"hush-term": "x"},
}
PARAMETERS = {
    "show_entity": {"id": 1},
    "undo_entity_decision": {"number": 1},
    **dict.fromkeys(
        [
            *("remove_member", "list_memberships", "agree_to_member", "withdraw_member"),
            "show_entity_of_key",
        ],
        lambda names: {"feed": names["thing"]},
    ),
    **dict.fromkeys(
        ["agree_to_golden_feed", "withdraw_from_golden_feed"],
        lambda names: {"feed": names["golden_feed"]},
    ),
}
NAMES = {"golden_feed": "hush-golden"}


def plant(world):
    own = ["--organization", "hush-org"]
    world.server.command("entity", "add", "hush-thing", "--feed", "hush-thing", *own)
    shop = world.server.app(*own, name="hush-shop")
    world.server.command("entity", "golden", "add", "hush-thing", "hush-golden", "--to", shop.name)
