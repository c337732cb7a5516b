"""Tools for a course: demos, worked examples, the lab and its grader.

demos.py            two short programs on core/textbook.py, and the sample datasets
worked_examples.py  the arithmetic of a step of gradient descent, and of one prediction
starter.py          writes the lab, whose text is lab.txt

Each part of the grader uses only those before it:

exercises.py        the exercises, their test cases and the expected results
execution.py        loading a student's code, and running it with a timeout
conventions.py      the recognized signatures, and how a function with one of them is called
repair.py           the search for one small change that makes the student's code correct
verdicts.py         the verdict and the feedback for each function and class
grader.py           `grade`: finds the files, runs each in its own process, formats the reports
"""

lazy from .demos import IrisDemo, Sample, WatermelonDemo
lazy from .grader import SUBMISSION_SUFFIXES, grade
lazy from .starter import build_starter_script, is_notebook, write_starter
lazy from .worked_examples import explain_descent, explain_parsed_row, explain_prediction
