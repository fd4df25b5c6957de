name: bolts
key: [SUPPLIER_PID]
rules:
  - {term: SUPPLIER_PID, required: true, unique: true}
  - {term: PRODUCT_DETAILS/INTERNATIONAL_PID, id: gtin, format: gtin}
  - {term: "9999-EXAMPLE#02-DIAMETER#1", id: diameter, required: true, type: number, min: 1}
  - {term: "9999-EXAMPLE#02-LENGTH#1", id: length, required: true, type: number, decimal: "."}
  - {term: "9999-EXAMPLE#02-LENGTH#1/@unit", id: length_unit, values: [MMT], message: Give lengths in mm}
