// Follows the dashboard's own links without loading the page again. Streamlit reruns on popstate.
function goTo(url) {
  history.pushState(null, "", url);
  window.dispatchEvent(new PopStateEvent("popstate"));
}

function followLink(event) {
  const link = event.target.closest("a[data-go]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(link.href);
  if (!link.matches(".in-place")) document.querySelector(".stMain")?.scrollTo(0, 0);
}
