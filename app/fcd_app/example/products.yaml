key: [sku]
rules:
  - {term: sku, required: true, unique: true}
  - {term: title, required: true, max_length: 60}
  - {term: ean, format: gtin}
  - {term: unit, required: true, values: [piece, box, kg, metre]}
  - {term: weight_kg, type: number, min: 0}
  - {term: made_in, source: iso3166-1}
