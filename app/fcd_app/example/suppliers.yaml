vocabulary: analytics
key: [supplier_id]
sensitive: [iban]
rules:
  - {term: supplier_id, required: true, pattern: 'S\d{4}', unique: true}
  - {term: name, required: true, max_length: 80}
  - {term: country, required: true, source: iso3166-1}
  - {term: city, determined_by: [country, postcode], severity: warn}
  - {term: currency, required: true, source: iso4217}
  - {term: email, format: email, severity: warn}
  - {term: payment_terms, source: "payment-terms#code"}
  - {term: iban, format: iban}
