"""The command line: each command parses its arguments, calls the library and prints.

Start at main.py, then read a small command such as `run_evaluate` in scoring.py.

main.py        dispatches to a command, and turns errors into exit statuses
options.py     the flags that several commands share
output.py      results, notes, the status line, and messages that name flags
fit.py         fit
scoring.py     predict and evaluate
summary.py     summary
deployment.py  export and bundle
porting.py     check, adapter, vectors, reference and verify
course.py      demo, starter, check FILE.py and explain
plot.py        plot
"""
