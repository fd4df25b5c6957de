key: [LIFNR]
rules:
  - {term: NAME1, required: true}
