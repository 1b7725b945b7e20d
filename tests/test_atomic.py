"""Locks on the file systems of clusters."""

import errno
import fcntl
from unittest.mock import Mock

import pytest

from gpumdr.atomic import exclusively
from gpumdr.errors import InputError


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOTSUP])
def test_a_file_system_without_locks_names_the_fix(code, monkeypatch, tmp_path):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(code, "no locks")))
    with pytest.raises(InputError, match=r"no locks.*--out"), exclusively(tmp_path / "a", []):
        pass
