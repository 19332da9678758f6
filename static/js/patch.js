// Updates a node to match another by changing only what differs, which preserves focus, scroll positions and typed text.

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// Returns false if a node was left unchanged because the user has selected its text.
export function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const byId = new Map([...old.children].filter((node) => node.id).map((node) => [node.id, node]));
  let isComplete = true;
  let cursor = old.firstChild;
  const drop = () => {
    const next = cursor.nextSibling;
    if (isSelected(cursor)) isComplete = false;
    else cursor.remove();
    cursor = next;
  };
  for (const node of wanted) {
    const sameId = byId.get(node.id);
    while (cursor && (cursor.id ? !ids.has(cursor.id) : sameId)) drop();
    const match = node.id ? sameId : !cursor?.id && cursor?.nodeName === node.nodeName && cursor;
    if (match && match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match || node, cursor);
    if (match) isComplete = patch(match, node) && isComplete;
  }
  while (cursor) drop();
  return isComplete;
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return true;
  if (old instanceof CharacterData) return patchText(old, fresh.data);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  return patchChildren(old, fresh);
}

function patchText(old, text) {
  if (text.startsWith(old.data)) old.appendData(text.slice(old.length));
  else if (isSelected(old)) return false;
  else old.data = text;
  return true;
}
