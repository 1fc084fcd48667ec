// Calls the HTTP API, and asks for the token when the server wants one.

const TOKEN_KEY = "recsys-stream token";
const [READ_MS, WRITE_MS] = [5000, 45_000];
let asking = null;
let hasDeclined = false;

/** A tag for template strings that encodes the ids in a path. */
export const path = (parts, ...ids) => String.raw(parts, ...ids.map(encodeURIComponent));

export const given = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");
export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export const get = (route, parameters = {}) => call(route, `?${new URLSearchParams(given(parameters))}`, {}, READ_MS);

export function post(route, fields, timeout = READ_MS) {
  const body = JSON.stringify(Object.fromEntries(given(fields)));
  return call(route, "", { method: "POST", body, headers: { "Content-Type": "application/json" } }, timeout);
}

/** In the envelope, it is read by the standard names, whatever the server's tracker. */
export const store = (event) => post("events", { recsys: Object.fromEntries(given(event)) }, WRITE_MS);

const failure = (message, status) => Object.assign(new Error(message), { status });

async function call(route, query, request, timeout) {
  if (route.split("/").some((part) => part === "." || part === ".."))
    throw failure("A browser cannot ask for this id.");
  for (;;) {
    await asking;
    const token = sessionStorage.getItem(TOKEN_KEY);
    const headers = { ...request.headers, ...(token && { Authorization: `Bearer ${token}` }) };
    const { response, text } = await exchange(`v1/${route}${query}`, { ...request, headers }, timeout);
    const isJson = response.headers.get("Content-Type") === "application/json"; // a proxy's errors are not
    if (response.ok && isJson) return JSON.parse(text);
    if (response.status !== 401)
      throw failure(isJson ? JSON.parse(text).error : `The answer has status ${response.status}.`, response.status);
    if (hasDeclined) throw failure("This server needs a token.", 401);
    if (token === sessionStorage.getItem(TOKEN_KEY)) askForToken();
  }
}

async function exchange(url, request, timeout) {
  try {
    const response = await fetch(url, { ...request, signal: AbortSignal.timeout(timeout) });
    return { response, text: await response.text() };
  } catch {
    throw failure("The server does not answer.");
  }
}

/** Shows a dialog, and says whether its button `yes` closed it. */
export async function agreed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue === "yes";
}

export function askForToken() {
  if (asking) return;
  const input = document.querySelector("#token");
  document.querySelector("#token-problem").textContent = hasToken() ? "That token is wrong." : "";
  input.value = "";
  asking = agreed(document.querySelector("#token-dialog")).then((isGiven) => {
    if (isGiven) sessionStorage.setItem(TOKEN_KEY, input.value.trim());
    [asking, hasDeclined] = [null, !isGiven];
  });
}
