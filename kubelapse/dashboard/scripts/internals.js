// Follows the dashboard's own links without loading the page again. Streamlit reruns on popstate.
function goTo(url) {
  // A dialog is no step for Back. The server takes the request for one out of the URL.
  const isDialog = ["mute", "unmute", "ack"].some((name) => url.searchParams.has(name));
  history[isDialog ? "replaceState" : "pushState"](null, "", url);
  window.dispatchEvent(new PopStateEvent("popstate"));
}

function followLink(event) {
  const link = event.target.closest("a[data-go]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = new URL(link.href);
  // The click has only just sent off what was typed in these boxes, so the link does not have it yet.
  for (const [name, label] of [["search", "Search"], ["selector", "Label selector"]]) {
    const typed = document.querySelector(`input[aria-label="${label}"]`)?.value;
    if (typed && link.closest("nav span")) url.searchParams.set(name, typed);
  }
  goTo(url);
  if (!link.matches(".in-place")) document.querySelector(".stMain")?.scrollTo(0, 0);
}

// A widget and a link can change the URL at the same time, and leave a page that was drawn for another.
function catchUpWithUrl(drawnFor) {
  const urls = [new URL(drawnFor, location), new URL(location)];
  const [drawn, wanted] = urls.map((url) => url.pathname + [...url.searchParams].sort().join());
  const isStill = drawn !== wanted && window.kubelapseBehind === wanted;
  window.kubelapseBehind = drawn !== wanted && !isStill ? wanted : undefined;
  if (isStill) window.dispatchEvent(new PopStateEvent("popstate"));
}
