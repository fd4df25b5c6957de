key: [Account Number]
rules:
  - {term: Account Number, required: true, pattern: 'C\d{5}'}
  - {term: Account Name, required: true}
  - {term: Billing Country, required: true, source: iso3166-1}
  - {term: Email, format: email}
