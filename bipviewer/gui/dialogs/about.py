"""What bipviewer is, and whose work it rests on."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from bipviewer import __version__
from bipviewer.gui.widgets.theme import application_icon

_CREDITS = """\
An explorer for learning sparse, localized image features.

It implements the Basis Interaction Prior (BIP) of Chen, Swersky, Marlin and de Freitas, \
“Sparsity priors and boosting for learning localized distributed feature representations” \
(2010), and the KL coding of Bradley and Bagnell, “Differentiable sparse coding” (2008).

The built-in pictures come with scikit-image and scikit-learn, which give their credits."""


def show_about(parent: QWidget) -> None:
    """Open the About box."""
    box = QMessageBox(parent, text=f"bipviewer {__version__}", informativeText=_CREDITS)
    box.setWindowTitle("About bipviewer")
    box.setIconPixmap(application_icon().pixmap(64))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()
