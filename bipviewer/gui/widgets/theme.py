"""The light and the dark look, and the icons that show on both."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetrics, QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

THEME_CHOICES = ("system", "light", "dark")
_TOOLBAR_SCALE = 1.2
_DISABLED = "#858d99"
_PICTURES = Path(__file__).parent.as_posix()


@dataclass(frozen=True)
class Theme:
    """Named colours. A widget that paints itself reads `current_theme()` when it paints."""

    window: str
    card: str
    hover: str
    border: str
    text: str
    muted: str
    accent: str
    accent_wash: str
    danger: str
    danger_wash: str
    warning: str


LIGHT = Theme(
    window="#f1f3f6",
    card="#ffffff",
    hover="#e3e7ed",
    border="#d5dae2",
    text="#1c222b",
    muted="#5a6473",
    accent="#1667c9",
    accent_wash="#e1edfc",
    danger="#b3261e",
    danger_wash="#fce9e7",
    warning="#8a5300",
)
DARK = Theme(
    window="#16191e",
    card="#21252c",
    hover="#30363f",
    border="#39404b",
    text="#e7eaef",
    muted="#a0a9b7",
    accent="#6aaeff",
    accent_wash="#1e324c",
    danger="#ff9b92",
    danger_wash="#47211f",
    warning="#f0bd62",
)

_STYLE_SHEET = """
QFrame[role="card"] {{ background: {card}; border: 1px solid {border}; border-radius: 8px; }}
QFrame[role="info"] {{ background: {accent_wash}; border-radius: 8px; }}
QFrame[role="problem"] {{ background: {danger_wash}; border-radius: 8px; }}
QLabel[role="title"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QLabel[role="subject"] {{ color: {muted}; font-size: {subject}px; }}
QLabel[role="score"] {{ font-weight: 600; font-size: {score}px; }}
QLabel[role="error"] {{ color: {danger}; }}
QLabel[role="warning"] {{ color: {warning}; }}
QMenuBar {{ background: {window}; }}
QMenuBar::item:selected {{ background: {hover}; border-radius: 4px; }}
QMenu {{ background: {card}; border: 1px solid {border}; padding: 4px; }}
QMenu::item {{ padding: 4px 20px 4px 10px; border-radius: 4px; }}
QMenu::item:selected {{ background: {accent_wash}; color: {text}; }}
QMenu::item:disabled {{ color: {disabled}; }}
QMenu::separator {{ height: 1px; margin: 4px 6px; background: {border}; }}
QMenu::indicator {{ left: 5px; }}
QToolBar::separator {{ width: 1px; margin: 6px 4px; background: {border}; }}
QToolBar {{ background: {window}; border: none; spacing: 2px; padding: 2px 6px; }}
QToolButton {{ border: 1px solid transparent; border-radius: 6px; padding: 4px 6px; }}
QToolButton:hover {{ background: {hover}; }}
QToolButton:checked {{ background: {accent_wash}; color: {accent}; }}
QToolButton:focus {{ border-color: {accent}; }}
QToolButton[role="small"] {{ padding: 1px; }}
QToolButton[role="link"] {{ padding: 1px 6px; color: {accent}; }}
QToolButton::menu-indicator {{ image: none; }}
QPushButton {{
    background: {card}; border: 1px solid {border}; border-radius: 6px; padding: 5px 12px;
}}
QPushButton:hover {{ background: {hover}; }}
QPushButton:focus, QPushButton:default {{ border-color: {accent}; }}
QPushButton:checked {{ background: {accent_wash}; color: {accent}; }}
QCheckBox::indicator, QRadioButton::indicator, QMenu::indicator {{
    width: 12px; height: 12px; border: 1px solid {muted}; border-radius: 3px; background: {card};
}}
QRadioButton::indicator, QMenu::indicator:exclusive {{ border-radius: 7px; }}
QCheckBox::indicator:checked, QRadioButton::indicator:checked, QMenu::indicator:checked {{
    background: {ticked}; border-color: {accent}; image: url("{pictures}/tick.svg");
}}
QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {{ border-color: {border}; }}
QLineEdit, QPlainTextEdit, QComboBox, QSpinBox {{
    background: {card}; border: 1px solid {border}; border-radius: 5px; padding: 2px 4px;
}}
QLineEdit:focus, QComboBox:focus, QSpinBox:focus {{ border-color: {accent}; }}
QComboBox {{ padding: 3px 0 3px 6px; combobox-popup: 0; }}
QComboBox::drop-down, QSpinBox::up-button, QSpinBox::down-button {{ border: none; width: 18px; }}
QComboBox::down-arrow, QSpinBox::down-arrow {{ image: url("{pictures}/down.svg"); width: 12px; }}
QSpinBox::up-arrow {{ image: url("{pictures}/up.svg"); width: 12px; }}
QComboBox QAbstractItemView {{
    background: {card}; border: 1px solid {border}; outline: none;
    selection-background-color: {accent_wash}; selection-color: {text};
}}
QSlider:horizontal {{ min-height: 20px; }}
QSlider::groove:horizontal {{ height: 4px; border-radius: 2px; background: {border}; }}
QSlider::sub-page:horizontal {{ border-radius: 2px; background: {accent}; }}
QSlider::handle:horizontal {{
    width: 12px; margin: -6px 0; border-radius: 8px;
    background: {card}; border: 2px solid {accent};
}}
QSlider::handle:horizontal:hover, QSlider::handle:horizontal:focus {{ background: {accent}; }}
QSlider::handle:horizontal:disabled {{ border-color: {border}; }}
QSlider::sub-page:horizontal:disabled {{ background: {border}; }}
QScrollArea {{ border: none; background: transparent; }}
QScrollArea > QWidget > QWidget#qt_scrollarea_content {{ background: transparent; }}
QScrollBar:vertical {{ width: 9px; background: transparent; }}
QScrollBar:horizontal {{ height: 9px; background: transparent; }}
QScrollBar::handle {{ background: {border}; border-radius: 4px; }}
QScrollBar::handle:vertical {{ min-height: 30px; }}
QScrollBar::handle:horizontal {{ min-width: 30px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
QSplitter::handle {{ background: transparent; }}
QTableView {{
    border: 1px solid {border}; border-radius: 8px;
    selection-background-color: {accent_wash}; selection-color: {text};
}}
QHeaderView {{ background: transparent; }}
QHeaderView::section {{
    background: transparent; color: {muted}; padding: 5px 2px;
    border: none; border-bottom: 1px solid {border};
}}
QProgressBar {{ background: {border}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QFileDialog QToolButton {{ background: {light_button}; }} /* Qt draws their arrows in black */
QStatusBar::item {{ border: none; }}
QToolTip {{ background: {card}; color: {text}; border: 1px solid {border}; padding: 4px; }}
"""


def current_theme() -> Theme:
    """Return the theme in force. When it changes, every widget gets a `StyleChange` event."""
    return DARK if QGuiApplication.palette().window().color().lightness() < 128 else LIGHT


def text_scale() -> float:
    """Return how far text is enlarged. When that changes, every widget gets a `StyleChange` too."""
    app = QApplication.instance()
    return (app and app.property("textScale")) or 1.0


def usual_width(text: str) -> int:
    """Return the pixels that `text` takes before it is enlarged."""
    return QFontMetrics(QApplication.font()).horizontalAdvance(text)


def fix_width(widget: QWidget, pixels: int) -> None:
    """Give `widget` a width that follows the size of the text."""
    widget.setProperty("usualWidth", pixels)
    widget.setFixedWidth(round(pixels * text_scale()))


def apply_theme(choice: str, scale: float = 1.0) -> None:
    """Dress the application in one of `THEME_CHOICES`, with its text enlarged by `scale`."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    system_is_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = DARK if choice == "dark" or (choice == "system" and system_is_dark) else LIGHT
    shared = {"ticked": LIGHT.accent, "light_button": LIGHT.hover, "disabled": _DISABLED}
    sizes = {"subject": round(15 * scale), "score": round(19 * scale)}
    style_sheet = _STYLE_SHEET.format(**vars(theme), **shared, **sizes, pictures=_PICTURES)
    if scale != 1:
        style_sheet += f"QWidget {{ font-size: {scale * app.font().pointSizeF():.1f}pt; }}"
        # The toolbar is for the lecturer, and must keep all of its buttons.
        size = min(scale, _TOOLBAR_SCALE) * app.font().pointSizeF()
        style_sheet += f"QToolBar QWidget {{ font-size: {size:.1f}pt; }}"
    if app.styleSheet() == style_sheet:
        return
    if not app.styleSheet():
        app.setStyle("Fusion")
    app.setProperty("textScale", scale)
    app.setPalette(_palette(theme))
    app.setStyleSheet(style_sheet)
    for widget in app.allWidgets():
        if pixels := widget.property("usualWidth"):
            fix_width(widget, pixels)


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.card), QColor(theme.window))
    text_roles = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)
    for colour, roles in (
        (theme.text, text_roles),
        (theme.card, (role.Base, role.Button, role.ToolTipBase, role.HighlightedText)),
        (theme.window, (role.Window, role.AlternateBase)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.muted, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(_DISABLED))
    return palette


_GREY = "#77818f"
_PATHS = {
    "play": "M8 5 19 12 8 19Z",
    "pause": "M8.5 5V19M15.5 5V19",
    "step": "M6 5 15 12 6 19ZM19 5V19",
    "reset": "M5 9.5A7.5 7.5 0 1 1 5.2 15M4.5 4.5V9.5H9.5",
    "close": "M7 7 17 17M17 7 7 17",
    "enlarge": "M14 5H19V10M19 5 13.5 10.5M10 19H5V14M5 19 10.5 13.5",
    "knobs": "M4 5H20V19H4ZM9.5 5V19",
    "more": "M5 12h.5M12 12h.5M19 12h.5",
    "link": "M10 7.5H7.5a4.5 4.5 0 0 0 0 9H10M14 7.5h2.5a4.5 4.5 0 0 1 0 9H14M8.5 12h7",
    "inspector": "M4 5H20V19H4ZM14.5 5V19",
}


def icon(name: str) -> QIcon:
    """Return one of the stroke icons."""
    return _rendered(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
        f'<path d="{_PATHS[name]}" fill="none" stroke="{_GREY}" stroke-width="2.4" '
        'stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )


def dot_icon(colour: str) -> QIcon:
    """Return a disc in a run's colour."""
    return _rendered(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">'
        f'<circle cx="12" cy="12" r="8" fill="{colour}"/></svg>'
    )


def application_icon() -> QIcon:
    """Return bipviewer's own icon."""
    return _rendered(files(__package__).joinpath("icon.svg").read_text("utf-8"), 256)


def _rendered(svg: str, size: int = 64) -> QIcon:
    pixmap = QPixmap(size, size)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(svg.encode()).render(painter)
    drawn = QIcon(pixmap)
    drawn.addPixmap(pixmap, QIcon.Mode.Selected)  # or a selected row would tint its run's colour
    return drawn
