"""The program and its main window: menus, toolbar and files."""
