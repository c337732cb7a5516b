"""Capture the exception behind a command's error message, so that tests can check its fields."""

from unittest import mock

from logreg_pure import InputError
from logreg_pure.cli import main


def capture_input_error(command_line):
    """Assert that `command_line` exits with status 2, and return its `InputError`."""
    with mock.patch.object(main, "render_error", wraps=main.render_error) as render_error:
        assert main.main(command_line.split()) == 2
    [error] = render_error.call_args.args
    assert isinstance(error, InputError)
    return error
