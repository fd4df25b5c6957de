key: [id]
rules:
  - {term: id, pattern: 'P\d+'}
  - {term: name, required: true}
  - {term: country, source: iso3166-1, fix: {map: {D: DE}}}
  - {term: postcode, pattern: '\d{5}', fix: {pad: 5, when: "country = 'DE'"}}
  - {term: phone, format: phone, region_term: country}
  - {term: credit_limit, type: number}
  - {term: since, type: date}
