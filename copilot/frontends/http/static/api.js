// The HTTP API. The token travels in a header and never in a cookie, so no other site can make use of it.

import { byId } from "./dom.js";

let asking = null;

// The link that the server prints logs in. The token then leaves the address, so that the address can be passed on.
const linked = new URLSearchParams(location.search).get("token");
if (linked !== null) {
  if (/^[!-~]+$/.test(linked)) sessionStorage.setItem("token", linked);
  history.replaceState(null, "", location.pathname + location.hash);
}

function askForToken(wasWrong) {
  asking ??= new Promise((resolve) => {
    byId("login-hint").textContent = wasWrong
      ? "That token was not accepted. Try again."
      : "Enter the token, or open the link that the server printed. It is kept until you close this tab.";
    byId("login").onclose = () => {
      if (byId("token").validity.valid) sessionStorage.setItem("token", byId("token").value.trim());
      byId("token").value = "";
      asking = null;
      resolve();
    };
    byId("login").showModal();
  });
  return asking;
}

export async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/v1/${path}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Check that it is still running.");
  });
  if (response.status === 401) {
    await askForToken(Boolean(token));
    return request(path, options);
  }
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw Object.assign(new Error(body.detail ?? `The server answered ${response.status}.`), { status: response.status });
  }
  return response;
}

export const get = async (path) => (await request(path)).json();

export async function send(method, path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

export const post = (path, body) => send("POST", path, body);

export async function upload(file) {
  return (await request(`files?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file })).json();
}

/** A local address for a file of the API. Whoever uses it revokes it. */
export async function download(path) {
  const response = await request(path);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)[1];
  return { name, url: URL.createObjectURL(await response.blob()) };
}

/** A run's events from its first. EventSource cannot send a header, so this reads the stream itself. */
export async function* events(runId, signal) {
  const response = await request(`runs/${runId}/events`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
