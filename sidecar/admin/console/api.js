// Talking to the sidecar, and the token.

import { $ } from "./dom.js";

const TOKEN = "aftercommit.token";

export const isUnlocked = () => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
  dispatchEvent(new Event("lockchange"));
}

export async function read(path) {
  return (await fetch(path, { signal: AbortSignal.timeout(12000) })).json();
}

export async function call(name, fields = {}, token = sessionStorage.getItem(TOKEN)) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  });
  const answer = await response.json();
  if (response.ok) return answer;
  if ([401, 403].includes(response.status) && token === sessionStorage.getItem(TOKEN)) setToken(null);
  const message = [answer.error, answer.hint].filter(Boolean).join("; ");
  throw new Error(message[0].toUpperCase() + message.slice(1));
}

// Resolves to whether the console is unlocked, after asking for the token if need be.
export async function unlock() {
  if (isUnlocked()) return true;
  const dialog = $("#unlock");
  const form = $("form", dialog);
  $(".fault", form).textContent = "";
  form.cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const token = form.token.value.trim();
    try {
      await call("audit", {}, token);
      setToken(token);
      dialog.close();
    } catch (error) {
      $(".fault", form).textContent = error.message;
    }
  };
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  form.reset();
  return isUnlocked();
}
