key: [sku]
rules:
  - {term: sku, required: true, fix: {pad: 3}}
  - {term: land, source: iso3166-1, fix: {map: {D: DE}}}
