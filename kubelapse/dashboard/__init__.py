"""The Streamlit app: views, and the chart builders they use."""
