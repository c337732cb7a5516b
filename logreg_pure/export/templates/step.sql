-- A common table expression that adds columns to the previous one, inside model.sql.
-- @begin
  logreg_TEMPLATE_NAME AS (
    SELECT *,
      TEMPLATE_COLUMNS
    FROM logreg_TEMPLATE_SOURCE
    LIMIT 1000000000000000000 OFFSET 0
  ),
