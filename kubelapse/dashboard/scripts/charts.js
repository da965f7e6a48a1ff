// Draws each .chart from its data-figure. Dragging over one sets the time range.

let plotlyLoading;

function loadPlotly(path) {
  plotlyLoading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: path, onload: resolve });
    script.onerror = () => {
      plotlyLoading = undefined;
      reject(new Error(`Cannot load ${path}`));
    };
    document.head.append(script);
  });
  return plotlyLoading;
}

async function drawChart(chart, plotlyPath) {
  await loadPlotly(plotlyPath);
  const legend = chart.nextElementSibling;
  const hidden = [...legend.querySelectorAll("input:not(:checked)")].map((box) => box.value);
  const wanted = chart.dataset.figure + hidden;
  // Plotly would cancel a drag. The next refresh catches up.
  if (chart.isDragged || chart.drawn === wanted || !chart.isConnected) return;
  const isNew = !chart.drawn;
  chart.drawn = wanted;
  legend.onchange = () => drawChart(chart, plotlyPath);
  const plot = chart.firstElementChild;
  const config = { displayModeBar: false, doubleClick: false, showTips: false, responsive: true };
  const { data, layout } = JSON.parse(chart.dataset.figure);
  for (const trace of data) trace.visible = hidden.includes(trace.name) ? "legendonly" : true;
  // A finger must be able to scroll the page, and the lanes' names must leave room for the lanes.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  if (chart.clientWidth < 700) layout.font = { size: 10 };
  await window.Plotly.react(plot, { data, layout, config });
  if (isNew) {
    zoomOnDrag(chart, plot);
    showHoverText(chart, plot, chart.lastElementChild);
  }
}

function zoomOnDrag(chart, plot) {
  chart.addEventListener("pointerdown", () => {
    const released = new AbortController();
    chart.isDragged = true;
    released.signal.onabort = () => (chart.isDragged = false);
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, () => released.abort(), { signal: released.signal, capture: true });
    }
  });
  plot.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    const url = new URL(chart.dataset.zoomed, location.href);
    for (const [index, text] of plot.layout.xaxis.range.entries()) {
      // Plotly leaves off the parts of a time that are zero.
      const local = text.replace(" ", "T").slice(0, 19) + "0000-01-01T00:00:00".slice(text.length);
      const moment = Date.parse(`${local}Z`) - Number(chart.dataset.offset) + index * 1000;
      url.searchParams.set(["since", "until"][index], new Date(moment).toISOString().replace(".000", ""));
    }
    goTo(url);
  });
}

// Plotly puts its own label at the end of a bar, which can be far from the pointer.
function showHoverText(chart, plot, label) {
  plot.on("plotly_hover", ({ points }) => (label.textContent = points[0].customdata));
  plot.on("plotly_unhover", () => (label.textContent = ""));
  chart.addEventListener("pointermove", (event) => {
    const box = chart.getBoundingClientRect();
    const x = event.clientX - box.left;
    label.style.top = `${event.clientY - box.top + 14}px`;
    label.style.left = x < box.width / 2 ? `${x + 12}px` : "auto";
    label.style.right = x < box.width / 2 ? "auto" : `${box.width - x + 12}px`;
  });
}
