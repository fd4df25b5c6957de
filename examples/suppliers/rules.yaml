# What purchasing asks of a supplier record before it goes to the payment run.
name: suppliers
key: [id]
sensitive: [iban]
decimal: ","
date_format: "%d.%m.%Y"
dataset: {min_records: 10, max_quarantined: 50%}
rules:
  - {term: id, required: true, pattern: 'S\d{4}', unique: true}
  - {term: name, required: true, max_length: 80}
  - {term: country, required: true, source: iso3166-1}
  - {term: state, required: true, when: "country = 'US'"}
  - {term: city, determined_by: [country, postcode], severity: warn}
  - {term: vat, format: eu_vat, unique: keep_first}
  - {term: iban, format: iban}
  - {term: email, format: email, severity: warn}
  - {term: currency, required: true, source: iso4217}
  - {term: payment_terms, source: "payment-terms.csv#code", message: Use an agreed payment term}
  - {term: credit_limit, type: number, min: 0}
  - {term: valid_from, type: date}
  - {term: valid_until, type: date, check: "valid_until >= valid_from", missing: ["00.00.0000"]}
