// Berth's API, by the Connect protocol in JSON.

const FLEET_METHODS = ["List", "ListTargets", "ListWrites", "RemoveTaint"];
const TOKEN = "berth-token";
const TIMEOUT_MS = 30000;
/** An envelope begins with a byte of flags and four of length. */
const PREFIX_BYTES = 5;
const END_OF_STREAM = 2;

export class ApiError extends Error {
  /** @param {{code?: string, message?: string}} error */
  constructor({ code = "unavailable", message = "Berth does not answer" }) {
    // The server begins a message with its reason, such as "NotFound: ", which the sentence after it repeats.
    super(message.replace(/^[A-Z][A-Za-z]+: /, ""));
    this.code = code;
  }
}

/** @param {unknown} error @param {string[]} codes */
export const hasCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);
/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} text */
  set: (text) => sessionStorage.setItem(TOKEN, text),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** @param {string} method @param {string} type @param {BodyInit} body @param {AbortSignal} signal */
async function post(method, type, body, signal) {
  const service = FLEET_METHODS.includes(method) ? "FleetService" : "SchedulerService";
  const headers = new Headers({ "content-type": type });
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  // The address is relative, so that a proxy may serve the console under a prefix.
  const response = await fetch(`berth.v1.${service}/${method}`, { method: "POST", headers, body, signal }).catch(lost);
  if (response.ok) return response;
  throw new ApiError(await response.json().catch(() => ({ message: `the answer was HTTP ${response.status}` })));
}

/** @returns {never} */
function lost() {
  throw new ApiError({});
}

/**
 * Runs `work` with a signal that aborts when the work ends or the time is up.
 * @template T
 * @param {number} millis
 * @param {(signal: AbortSignal) => Promise<T>} work
 */
export async function within(millis, work) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), millis);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    controller.abort();
  }
}

/**
 * @template {keyof Answers} M
 * @param {M} method
 * @param {object} request
 * @returns {Promise<Answers[M]>}
 */
export function call(method, request = {}) {
  return within(TIMEOUT_MS, async (signal) => {
    const response = await post(method, "application/json", JSON.stringify(request), signal);
    return response.json().catch(lost);
  });
}

/**
 * Reads pages until there are no more, or until it has `most` entries. A short page is not the end.
 * @template {"List" | "ListTargets" | "ListWrites" | "ListHistory" | "ListDecisions"} M
 * @template T
 * @param {M} method
 * @param {object} request
 * @param {(page: Answers[M]) => T[] | undefined} entriesOf
 */
export async function list(method, request, entriesOf, most = Infinity) {
  /** @type {T[]} */
  let entries = [];
  let pageToken = "";
  let revision = Infinity;
  do {
    const page = await call(method, { ...request, pageToken });
    entries = entries.concat(entriesOf(page) ?? []);
    pageToken = page.nextPageToken ?? "";
    revision = Math.min(revision, Number(page.revision ?? 0));
  } while (pageToken && entries.length < most);
  return { entries, revision, more: pageToken !== "" };
}

/**
 * The first event of a watch that is `wanted`.
 * @param {object} request
 * @param {(event: WatchEvent) => boolean} wanted
 * @param {AbortSignal} signal
 * @returns {Promise<WatchEvent>}
 */
export async function watchUntil(request, wanted, signal) {
  const text = new TextEncoder().encode(JSON.stringify(request));
  const envelope = new Uint8Array(PREFIX_BYTES + text.length);
  new DataView(envelope.buffer).setUint32(1, text.length);
  envelope.set(text, PREFIX_BYTES);
  const response = await post("WatchDecisions", "application/connect+json", envelope, signal);
  const reader = response.body?.getReader() ?? lost();

  let unread = new Uint8Array();
  /** @param {number} count */
  const take = async (count) => {
    while (unread.length < count) {
      const chunk = (await reader.read().catch(lost)).value ?? lost();
      const joined = new Uint8Array(unread.length + chunk.length);
      joined.set(unread);
      joined.set(chunk, unread.length);
      unread = joined;
    }
    const taken = unread.slice(0, count);
    unread = unread.subarray(count);
    return taken;
  };
  for (;;) {
    const prefix = await take(PREFIX_BYTES);
    const message = JSON.parse(new TextDecoder().decode(await take(new DataView(prefix.buffer).getUint32(1))));
    if (prefix[0] & END_OF_STREAM) throw new ApiError(message.error ?? {});
    if (wanted(message)) return message;
  }
}
