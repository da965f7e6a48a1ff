// Follows the dashboard's own links without loading the page again. Streamlit reruns on popstate.
if (!window.kubelapseFollowsLinks) {
  window.kubelapseFollowsLinks = true;
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-go]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, "", link.href);
    window.dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector(".stMain")?.scrollTo(0, 0);
  });
}
