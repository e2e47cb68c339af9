import pytest

from bipviewer.cli.main import COMMANDS, main


def test_a_mistyped_command_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["trian", "--alpha", "1"]) == 2
    assert "Did you mean train?" in capsys.readouterr().err


def test_a_folder_named_like_a_command_is_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exports").mkdir()
    opened = []
    monkeypatch.setattr(
        "bipviewer.cli.commands.window.run", lambda arguments: opened.extend(arguments.data)
    )
    assert main(["exports"]) == main(["digits"]) == 0
    assert opened == ["exports", "digits"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_help_is_also_a_word(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["help", *command])
    assert capsys.readouterr().out.startswith(" ".join(["usage: bipviewer", *command, ""]))
