-- The template of the SQL export. See ../template.py for the syntax.
-- @begin
SELECT
  -- TEMPLATE_CREDIT
  -- Columns must be typed. A row that cannot be scored gets NULL.
  TEMPLATE_KEPT_ALIASES AS TEMPLATE_KEPT_NAMES,
  label AS "prediction"
  , oddsTEMPLATE_K / total AS TEMPLATE_PROBABILITY_NAMES
FROM (
  -- Each LIMIT stops the engine from inlining a step, and so from computing it many times.
  WITH logreg_inputs AS (
    -- In SQLite, the unary + keeps a text value from being compared as a number.
    SELECT
      raw.TEMPLATE_KEPT_NAMES AS TEMPLATE_KEPT_ALIASES,
      TEMPLATE_INPUTS
    FROM TEMPLATE_TABLE AS raw
    LIMIT 1000000000000000000 OFFSET 0
  ),
TEMPLATE_TERMS_STEPS
  logreg_scores AS (
    SELECT
      TEMPLATE_KEPT_ALIASES,
      TEMPLATE_SCORES
    FROM logreg_TEMPLATE_SCORES_SOURCE
    LIMIT 1000000000000000000 OFFSET 0
  ),
TEMPLATE_MAXIMUM_STEPS
  logreg_odds AS (
    -- PostgreSQL raises an error where EXP underflows, so that case is a literal 0.
    SELECT
      TEMPLATE_KEPT_ALIASES,
      -- @if binary
      CASE WHEN z0 >= 0 THEN 1e0 WHEN z0 < -700 THEN 0 ELSE EXP(z0) END AS odds1,
      CASE WHEN z0 <= 0 THEN 1e0 WHEN z0 > 700 THEN 0 ELSE EXP(-z0) END AS odds0,
      CASE
        WHEN z0 TEMPLATE_THRESHOLD_TESTS THEN TEMPLATE_LABELS
      -- @else
      -- @if softmax
      CASE WHEN zTEMPLATE_K - max_z < -700 THEN 0 ELSE EXP(zTEMPLATE_K - max_z) END AS oddsTEMPLATE_K,
      -- @else
      -- Each sigmoid is scaled by exp(-min(max_z, 0)), or all might underflow.
      CASE WHEN zTEMPLATE_K > 700 THEN 1e0 WHEN zTEMPLATE_K - shift < -700 THEN 0 WHEN zTEMPLATE_K < -700 THEN EXP(zTEMPLATE_K - shift) ELSE EXP(zTEMPLATE_K - shift) / (1 + EXP(zTEMPLATE_K)) END AS oddsTEMPLATE_K,
      -- @end
      CASE
        WHEN zTEMPLATE_K = max_z THEN TEMPLATE_LABELS
      -- @end
      END AS label
    -- @if ovr
    FROM (SELECT *, (max_z - ABS(max_z)) / 2 AS shift FROM logreg_TEMPLATE_ODDS_SOURCE) AS shifted
    -- @else
    FROM logreg_TEMPLATE_ODDS_SOURCE
    -- @end
    LIMIT 1000000000000000000 OFFSET 0
  )
  SELECT *, TEMPLATE_TOTAL AS total FROM logreg_odds
  LIMIT 1000000000000000000 OFFSET 0
) AS scored
