// Calls the server. Paths are relative, so that a proxy may put it under a prefix.

const TOKEN = "crawler-token";
const PATIENCE_MS = 15000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status; // 0 if nothing answered
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);

export async function call(method, path, body) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  // Changes get no time limit: clearing a large crawl's queues takes a while.
  const signal = method === "GET" ? AbortSignal.timeout(PATIENCE_MS) : undefined;
  let response;
  try {
    response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) });
  } catch {
    throw new Refusal(0, "Is scrapy frontier serve still running?");
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(response.status, answer?.detail ?? `HTTP ${response.status}`);
  return answer;
}

export const get = (path) => call("GET", path);
