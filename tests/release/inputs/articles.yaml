key: [sku]
rules:
  - {term: weight, type: number}
