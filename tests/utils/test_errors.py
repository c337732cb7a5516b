import copy
import pickle

import pytest

from logreg_pure import InputError
from logreg_pure.utils.errors import Message, Option


def test_message_formats_values_as_an_f_string_and_keeps_nested_options():
    advice = t"pass {Option('drop', ['a'])}"
    message = Message(t"{1234.5:,.2f} in {'a'!r}: {Message(advice)}, or {advice}")
    assert message == "1,234.50 in 'a': pass drop=['a'], or pass drop=['a']"
    assert message.options == [Option("drop", ["a"])] * 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda error: pickle.loads(pickle.dumps(error))])
def test_error_keeps_its_fields_when_it_is_copied_or_pickled(clone):
    error = clone(InputError(t"Pass {Option('header', True)}.", line=3, column="age", value="x"))
    assert (error.line, error.column, error.value) == (3, "age", "x")
    assert error.options == error.args[0].options == [Option("header", True)]
