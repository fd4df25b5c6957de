"""A warehouse of sick leave: three tables, and five views on top of one another."""

DEPARTMENTS = {"E1": "D70", "E2": "D20", "E3": "D20", "E4": "D20", "E5": "D40"}
MONTHS = ("1.2005", "2.2005", "3.2005")
HOURS = dict.fromkeys(DEPARTMENTS, (157.5, 150, 172.5)) | {"E2": (127.5, 120, 135)}
MARCH = [f"2005-03-{day:02}" for day in (7, 8, 9, 10, 11, 14, 15, 16, 17, 18)]
SICK = {
    "E1": MARCH,
    "E2": ["2005-01-31", "2005-02-01", "2005-02-03", "2005-02-04"],
    "E3": [f"2005-01-0{day}" for day in range(3, 8)],
}

MONTH_OF_DAY = {
    "sqlite": "CAST(strftime('%m', day) AS INTEGER) || '.' || strftime('%Y', day)",
    "postgresql": "to_char(day, 'FMMM.YYYY')",
    "mysql": "DATE_FORMAT(day, '%c.%Y')",
}


def definitions(kind):
    return f"""
CREATE TABLE employee (emp_id VARCHAR(4) PRIMARY KEY, department VARCHAR(4));
CREATE TABLE attendance (emp_id VARCHAR(4), kind VARCHAR(12), hours DECIMAL(5, 2), day DATE);
CREATE TABLE work_schedule (emp_id VARCHAR(4), hours DECIMAL(5, 2), month VARCHAR(7));
CREATE VIEW v1 AS
  SELECT emp_id, kind, SUM(hours) AS hours, {MONTH_OF_DAY[kind]} AS month
  FROM attendance GROUP BY emp_id, kind, month;
CREATE VIEW v2 AS
  SELECT e.department, SUM(w.hours) AS hours, w.month
  FROM employee e, work_schedule w WHERE e.emp_id = w.emp_id GROUP BY 1, 3;
CREATE VIEW v3 AS
  SELECT department, kind, SUM(hours) AS hours, month
  FROM employee JOIN v1 USING (emp_id) GROUP BY department, kind, month;
CREATE VIEW v4 AS
  SELECT v2.department, COALESCE(v3.hours, 0) AS absent, v2.hours AS planned, v2.month
  FROM v2 LEFT JOIN v3
    ON v3.department = v2.department AND v3.month = v2.month AND v3.kind = 'SickLeave';
CREATE VIEW absence_statistics AS
  SELECT department, month, ROUND(100.0 * absent / planned, 1) AS absence FROM v4;
"""


def script(kind):
    attendance = [(name, "SickLeave", 7.5, day) for name, days in SICK.items() for day in days]
    attendance += [("E3", "Overtime", 2.5, "2005-02-12")]
    attendance += [(name, "Ordinary", 7.5, f"2005-0{n}-01") for name in HOURS for n in (2, 3)]
    schedule = [(name, *pair) for name in HOURS for pair in zip(HOURS[name], MONTHS, strict=True)]
    tables = {"employee": DEPARTMENTS.items(), "attendance": attendance, "work_schedule": schedule}
    inserts = (
        f"INSERT INTO {t} VALUES {', '.join(map(repr, rows))};\n" for t, rows in tables.items()
    )
    return definitions(kind) + "".join(inserts)
