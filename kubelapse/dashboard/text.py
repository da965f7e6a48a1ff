"""Keeps cluster text literal where Streamlit or Plotly would read it as markup."""

import re

_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")
# Streamlit finds links, emoji, icons and arrows after escapes are undone. A word joiner stops it.
_TRIGGERS = re.compile(r"(:(?=\S)|@|www(?=\.)|-(?=[->])|[<>](?=[-=]))", re.IGNORECASE)


def markdown(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\1", _TRIGGERS.sub("\\1\u2060", " ".join(text.split())))
