// The template of the JavaScript export. See ../template.py for the syntax.
// @begin
// TEMPLATE_CREDIT
//
// A row is an object that maps column names to typed values: a number, a level as training spelled
// it, or null for a missing value. A row that cannot be scored throws a RangeError.

export const CLASSES = TEMPLATE_CLASSES;
// @if binary
const THRESHOLD = TEMPLATE_THRESHOLD;
// @end
const MISSING = TEMPLATE_MISSING;
// @if levels
const LEVELS = new Map([
  TEMPLATE_LEVELS,
]);
// @end
// @if spellings
// Other spellings of the levels, each with its level.
const SPELLINGS = new Map([
  TEMPLATE_SPELLINGS,
]);
// @end
// @if level_keys
// The levels and missing markers in lower case, without spaces or final periods.
const LEVEL_KEYS = new Map([
  TEMPLATE_LEVEL_KEYS,
]);
// @end

/** Return the linear scores: one for two classes, otherwise one for each class. */
export function scores(row) {
  const x = Object.create(null);
  TEMPLATE_INPUTS
  TEMPLATE_STEPS
  const z = [
    TEMPLATE_SCORES
  ];
  if (!z.every(Number.isFinite)) throw new RangeError("the numbers in this row are too large to score");
  return z;
}

/** Return the probability of each of CLASSES. */
export function predictProba(row) {
  const z = scores(row);
  // @if binary
  const odds = [Math.exp(Math.min(-z[0], 0)), Math.exp(Math.min(z[0], 0))];
  // @end
  // @if softmax
  const shift = Math.max(...z);
  const odds = z.map((score) => Math.exp(score - shift));
  // @end
  // @if ovr
  // Each sigmoid is scaled by exp(-shift), or all might underflow.
  const shift = Math.min(Math.max(...z), 0);
  const odds = z.map((score) => Math.exp(Math.min(score, 0) - shift) / (1 + Math.exp(-Math.abs(score))));
  // @end
  const total = sum(odds);
  return odds.map((value) => value / total);
}

/** Return the predicted class. */
export function predict(row) {
  // @if binary
  return predictProba(row)[1] >= THRESHOLD ? CLASSES[1] : CLASSES[0];
  // @else
  const z = scores(row);
  return CLASSES[z.indexOf(Math.max(...z))];
  // @end
}

function sum(values) {
  return values.reduce((total, value) => total + value);
}

function buildError(name, expected, value) {
  return new RangeError(`column "${name}" needs ${expected}, got ${typeof value} ${String(value)}`);
}

function getValue(row, name) {
  if (!Object.hasOwn(row, name)) throw new RangeError(`column "${name}" is absent`);
  return Number.isNaN(row[name]) ? null : (row[name] ?? null);
}

// Return row[name] as a number, or `fill` if it is missing. Text must be a plain numeral.
function readNumber(row, name, { fill = NaN, numerals = "0123456789+-.eE", missing = MISSING } = {}) {
  const value = getValue(row, name);
  const isNumeric = typeof value === "string"
    ? value !== "" && [...value].every((character) => numerals.includes(character))
    : ["number", "bigint", "boolean"].includes(typeof value);
  const number = isNumeric ? Number(value) : NaN;
  const result = value === null || missing.includes(value) || missing.includes(number) ? fill : number;
  if (result === null || Number.isFinite(result)) return result;
  throw buildError(name, "a finite number", value);
}
// @if numeric_categories

function readNumericLevel(row, name, options = {}) {
  const number = readNumber(row, name, { ...options, fill: null });
  // A long integer has more digits than a Number holds. `==` compares a BigInt with a Number exactly.
  const isInteger = number !== null && typeof row[name] !== "number" && /^[-+]?\d+$/.test(row[name]);
  const value = isInteger ? BigInt(row[name]) : number;
  const level = LEVELS.get(name).find((level) => level == value);
  if (level !== undefined || options.ignoreUnseen) return level;
  throw buildError(name, "a level that training saw", row[name]);
}
// @end
// @if spellings

function readTextLevel(row, name, { ignoreUnseen = false, missing = MISSING } = {}) {
  let level = getValue(row, name);
  if (typeof level === "boolean") level = level ? "True" : "False";
  if (level !== null && typeof level !== "string") throw buildError(name, "text", level);
  level = new Map(SPELLINGS.get(name)).get(level) ?? level;
  if (missing.includes(level) && !LEVELS.get(name).includes(level)) level = null;
  if (LEVELS.get(name).includes(level)) return level;
  // @if level_keys
  if (ignoreUnseen && (level === null || isUnseen(name, level))) return level;
  // @end
  throw buildError(name, "a level as training spelled it", row[name]);
}
// @end
// @if level_keys

// Return whether `text` is certainly not another spelling of a level or a missing marker.
function isUnseen(name, text) {
  const key = text.toLowerCase().replaceAll(" ", "").replace(/(?<!\.)\.+$/, "");
  return /^[ -~]*$/.test(text) && !LEVEL_KEYS.get(name).includes(key);
}
// @end
// @if steps

// Return the result of `operation`, which is one step in computing `term`.
function evaluate(term, operation) {
  const value = Number(operation());
  if (Number.isFinite(value)) return value;
  throw new RangeError(`the term "${term}" is not a finite number in this row`);
}
// @end
