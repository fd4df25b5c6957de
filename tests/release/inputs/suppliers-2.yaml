key: [LIFNR]
sensitive: [IBAN]
dataset: {min_records: 2}
rules:
  - {term: NAME1, required: true}
  - {term: LAND1, source: iso3166-1}
  - {term: ZTERM, source: "payment-terms#code"}
  - {term: IBAN, unique: keep_first, scope: organization}
