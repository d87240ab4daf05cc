"""The set-up script does not use `sudo` unasked."""

import io

import pytest

from scripts import bootstrap


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "user_id", "programs"),
    [
        (Terminal("y\n"), 1000, ["sudo", "sudo"]),
        (Terminal("\n"), 1000, []),
        (Terminal(""), 1000, []),
        (io.StringIO(), 1000, ["sudo", "sudo"]),
        (Terminal("no\n"), 0, ["apt-get", "apt-get"]),
    ],
    ids=["agreed", "declined", "end of input", "nobody there", "root"],
)
def test_sudo_needs_consent_at_a_terminal(monkeypatch, stdin, user_id, programs):
    commands = []
    monkeypatch.setattr(bootstrap, "run", lambda *command, **_: commands.append(command))
    monkeypatch.setattr(bootstrap, "missing_system_packages", list)
    monkeypatch.setattr("os.geteuid", lambda: user_id, raising=False)
    monkeypatch.setattr("sys.stdin", stdin)
    bootstrap.install_system_packages(["libgl1"])
    assert [command[0] for command in commands] == programs
