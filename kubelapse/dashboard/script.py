"""The script that Streamlit runs for each visitor, and again whenever their URL changes."""

from kubelapse.dashboard.page import draw_page

draw_page()
