key: [id]
rules:
  - {term: name, required: true}
