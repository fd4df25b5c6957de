CREATE TABLE vendors (id text, name text, country text);
CREATE VIEW domestic AS SELECT id, upper(name) AS title FROM vendors WHERE country = 'DE';
