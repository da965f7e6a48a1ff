"""The dashboard on its own, for `streamlit run`. `kubelapse serve` adds recording, sign-in and metrics."""

import streamlit as st

from kubelapse.dashboard.routes import SCRIPT, routes

app = st.App(SCRIPT, routes=routes())
