"""Test other implementations of logistic regression. Read docs/porting.md first.

protocol.py   the requests and replies, the forms of a model, and correct digits
adapter.py    this package's own answers, in floats: `logreg-pure adapter`
expected.py   the expected answers, in decimals
cases.py      the golden cases (`logreg-pure vectors`) and the random ones

diagnosis.py  the search for the faults that explain a reply
faults.py     the catalogue of known faults

verify.py     one answer, on the user's data: `logreg-pure verify`
check.py      many cases, sent to a program: `logreg-pure check`
findings.py   compares each reply with its case, and groups the failures by cause
report.py     formats the results
"""

lazy from .adapter import answer_request
lazy from .cases import CONVENTIONS, check_cases, generate_golden_file
lazy from .check import TIMEOUT_SECONDS, assert_case, check_adapter, parse_json_line
lazy from .protocol import Case
lazy from .verify import REQUIRED_DIGITS, Verifier, read_answer_file, verify_fit
