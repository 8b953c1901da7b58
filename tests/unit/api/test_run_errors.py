"""Invalid arguments of `starhouse.run`, which are rejected before Spark starts."""

import pytest

import starhouse as api


@pytest.mark.parametrize(
    ("data", "settings", "error_class", "cause"),
    [
        (None, {"kmax": 3}, api.ConfigurationError, "did you mean k_max"),
        (3, {}, api.InputError, "cannot be loaded"),
        ("no.csv", {}, api.StarhouseError, "does not exist"),
        ([], {}, api.ConfigurationError, "empty"),
    ],
)
def test_an_invalid_argument_raises_a_one_line_error(data, settings, error_class, cause, tmp_path):
    with pytest.raises(error_class, match=cause) as raised:
        api.run(data, warehouse=tmp_path, **settings)
    assert len(raised.value._render_traceback_()) == 1
