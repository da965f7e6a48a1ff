// Streamlit calls this with each refresh of a region of the page.
export default function ({ data, parentElement }) {
  const region = parentElement.querySelector(".kl");
  const wanted = document.createElement("template");
  wanted.innerHTML = data.html;
  const charts = [...region.querySelectorAll(".chart")];
  patchChildren(region, wanted.content);
  region.onclick = followLink;
  noteRefresh(data.drawnAt);
  if (data.drawnFor) catchUpWithUrl(data.drawnFor);
  for (const chart of charts) {
    if (!chart.isConnected && chart.drawn) window.Plotly.purge(chart.firstElementChild);
  }
  for (const chart of region.querySelectorAll(".chart")) drawChart(chart, data.plotlyPath);
}
