import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from bipviewer.gui.dialogs.data.data_dialog import DataDialog

NAME = "&lt;bad.png" if sys.platform == "win32" else "<b>bad.png"  # it must not pass for HTML


@pytest.fixture
def dialog(workspace):
    dialog = DataDialog(workspace)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)  # to look at it afterwards
    dialog.show()
    yield dialog
    dialog.reject()
    dialog.deleteLater()


@pytest.fixture
def noise():
    return np.random.default_rng(0).integers(0, 255, (60, 70), np.uint8)


def test_a_setting_changes_the_preview_and_only_apply_the_workspace(dialog, workspace, wait):
    before = workspace.dataset
    dialog.form.controls["patch_size"].slider.setValue(6)
    wait(lambda: dialog.dataset and dialog.preview.picture_after.images)
    assert dialog.preview.samples_after.images[0].width() == 6
    assert dialog.preview.picture_before.images != dialog.preview.picture_after.images
    assert workspace.dataset is before
    dialog.apply_button.click()
    assert workspace.dataset.info.shape == (6, 6, 1)
    assert not dialog.isVisible()


def test_apply_waits_for_the_load(dialog, workspace, wait):
    dialog.chooser.buttons["digits"].click()
    dialog.apply_button.click()
    wait(lambda: not dialog.isVisible())
    assert workspace.dataset.info.name == "Digits"


def test_enter_in_a_field_does_not_apply(dialog, qtbot):
    editor = dialog.form.controls["data_seed"].editor
    dialog.form.advanced_toggle.click()
    editor.setFocus()
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    assert dialog.isVisible()


def test_loading_can_be_stopped(dialog, workspace, wait):
    before = workspace.dataset
    dialog.set_sources(["photographs"])
    dialog.apply()
    assert dialog.progress.isVisible()
    dialog.stop_button.click()
    wait(lambda: not workspace.tasks.active)
    assert dialog.dataset is None
    assert workspace.dataset is before
    assert not dialog.progress.isVisible()


def test_skipped_files_are_named_before_applying(dialog, wait, tmp_path, noise):
    Image.fromarray(noise).save(tmp_path / "good.png")
    (tmp_path / NAME).write_text("not a picture")
    dialog.chooser.folder_button.click()
    browser = dialog.findChild(QFileDialog)
    browser.selectFile(str(tmp_path))
    browser.accept()
    dialog.apply()
    wait(lambda: dialog.dataset)
    assert dialog.skipped.isVisible()
    assert NAME in dialog.skipped.toPlainText()


def test_files_can_be_chosen(dialog, wait, tmp_path, noise):
    Image.fromarray(noise).save(tmp_path / "mine.png")
    dialog.chooser.files_button.click()
    browser = dialog.findChild(QFileDialog)
    browser.filesSelected.emit([str(tmp_path / "mine.png")])
    browser.reject()
    wait(lambda: dialog.dataset)
    assert dialog.dataset.info.name == "mine.png"


def test_an_error_shows_in_place_and_loses_nothing(dialog, workspace, wait, tmp_path):
    before = workspace.dataset
    dialog.set_sources([tmp_path / "missing.png"])
    dialog.apply()
    wait(dialog.problem.isVisible)
    assert "missing.png" in dialog.problem.text()
    assert not dialog.apply_button.isEnabled()
    assert workspace.dataset is before


def test_an_ambiguous_file_is_asked_about(dialog, wait, tmp_path, noise):
    np.savez(tmp_path / "a.npz", first=noise, second=noise.T)
    dialog.set_sources([tmp_path / "a.npz"])
    wait(dialog.question.isVisible)
    dialog.question.choice.setCurrentText("second")
    dialog.question.button.click()
    wait(lambda: dialog.dataset and dialog.preview.picture_before.images)
    assert dialog.preview.picture_before.images[0].height() == 70
    dialog.set_sources(["bars"])
    assert dialog.form.values()["variable"] == ""


def test_a_question_takes_the_keyboard(dialog, wait, tmp_path, noise):
    np.savez(tmp_path / "two.npz", a=noise, b=noise)
    dialog.set_sources([tmp_path / "two.npz"])
    wait(dialog.question.isVisible)
    assert dialog.focusWidget() is dialog.question.choice
