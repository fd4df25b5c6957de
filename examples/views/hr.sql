-- Planned hours, and a view that sums them for each department. The people are invented.
CREATE TABLE employee (emp_id VARCHAR(4) PRIMARY KEY, department VARCHAR(4));
CREATE TABLE schedule (emp_id VARCHAR(4), month VARCHAR(7), hours DECIMAL(5, 2));

CREATE VIEW planned AS
  SELECT e.department, s.month, SUM(s.hours) AS hours
  FROM employee e JOIN schedule s ON s.emp_id = e.emp_id
  GROUP BY e.department, s.month;

INSERT INTO employee VALUES ('E1', 'D70'), ('E2', 'D20'), ('E3', 'D20');
INSERT INTO schedule VALUES
  ('E1', '2025-02', 150), ('E1', '2025-03', 157.5),
  ('E2', '2025-02', 120), ('E2', '2025-03', 126),
  ('E3', '2025-02', 150), ('E3', '2025-03', 157.5);
