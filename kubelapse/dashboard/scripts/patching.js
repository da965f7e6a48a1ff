// Makes the page equal to new HTML by changing only what differs, so that focus and selections stay.

function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  // A row is about what its first link leads to.
  const link = node.matches("tr, li") && node.querySelector("a")?.getAttribute("href");
  return `${node.nodeName} ${node.dataset.key ?? (link || node.className)}`;
}

function patchChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const pairs = [...wanted.childNodes].map((child) => [unused.get(identity(child))?.shift(), child]);
  // Removing first means that the others need not move, which would take the focus from them.
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && kept === next) next = next.nextSibling;
    else if (kept && parent.moveBefore) parent.moveBefore(kept, next);
    else parent.insertBefore(kept ?? child, next);
    if (kept) patch(kept, child);
  }
}

function patch(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) return patchText(node, wanted.data);
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of node.getAttributeNames()) {
    // Whether a fold is open is the reader's choice.
    if (!wanted.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  // What is inside a chart belongs to Plotly.
  if (!node.matches(".chart")) patchChildren(node, wanted);
}

function patchText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  let end = 0;
  while (start < shorter && old[start] === text[start]) start++;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}
