"""The bundled recording and its replay."""
