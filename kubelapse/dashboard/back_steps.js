// Only the visitor makes steps for Back. Streamlit would add one for any answer that arrives after a link
// to another view was followed, for another spelling of the same address, and after a dialog's address.
history.pushState = (state, unused, address) => {
  // Streamlit always gives a state.
  if (state === null) return History.prototype.pushState.call(history, state, unused, address);
  const [from, to] = [new URL(location), new URL(address, location)];
  if (to.pathname !== from.pathname) return;
  for (const name of ["mute", "unmute", "ack"]) from.searchParams.delete(name);
  const isSame = String(from.searchParams) === String(to.searchParams);
  History.prototype[isSame ? "replaceState" : "pushState"].call(history, state, unused, to);
};
