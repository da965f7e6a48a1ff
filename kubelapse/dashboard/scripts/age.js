// Says how old the page is once refreshes stop. The server cannot, since it may be what has stopped.

const OLD_AFTER_SECONDS = 10;

function noteRefresh(drawnAt) {
  if (!window.kubelapseRefresh) setInterval(showAge, 1000);
  // Streamlit also hands over old data again, as when the connection is lost.
  if (window.kubelapseRefresh?.drawnAt !== drawnAt) window.kubelapseRefresh = { drawnAt, cameAt: Date.now() };
  showAge();
}

function showAge() {
  const seconds = Math.floor((Date.now() - window.kubelapseRefresh.cameAt) / 1000);
  let banner = document.querySelector(".kl-age");
  if (seconds < OLD_AFTER_SECONDS) return banner?.remove();
  banner ??= document.body.appendChild(Object.assign(document.createElement("div"), { className: "kl-age" }));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const age = hours ? `${hours} h ${minutes} min` : `${minutes ? `${minutes} min ` : ""}${seconds % 60} s`;
  banner.textContent = `This page is ${age} old: kubelapse is not answering.`;
}
