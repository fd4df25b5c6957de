"""A message goes from its sender into its feed's log in four steps, each with its module.

1. `routes` receives the HTTP request, and makes a `Submission` of it. Kafka and drop folders make
   their own, in `connectors`.
2. `submit` parses the file, which gives a `ParsedSubmission`, and takes it through the next steps.
3. `prepare` finds its feed and its rules, a `RoutedPlan`, and stores its records, which gives a
   `PreparedMessage`. It asks `message_kinds` whether the message is a snapshot or deletes records,
   and `history_checks` which rulings and earlier records concern it.
4. `append` enters it in the log, puts its envelope on the bus, and gives the receipt.

The services then score it, `results` judges it, and `delivery` puts the result in the inbox.

`preview` and `edit_check` try a message without storing it. `own_entries` appends the entries that
FCD makes itself, after a steward's action.
"""
