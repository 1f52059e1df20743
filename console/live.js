// Keeps the page current. The watch only says when to read again, so the console never holds every decision.

import { watchUntil, within } from "./api.js";

/** No labels match this, so a watch with it has an empty snapshot and gives a cursor at once. */
const NOTHING = "berth,!berth";
const CONNECT_MS = 10000;
/** Heartbeats are not in the log, and a dead connection sends nothing, so even a quiet fleet is read this often. */
const QUIET_MS = 15000;
const MIN_REST_MS = 1000;
/** After each refresh the console rests for this many times as long as it took, which bounds its load on a replica. */
const REST_FACTOR = 10;
const MAX_RETRY_MS = 5000;

/** @param {number} millis */
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Returns when the replica has something newer than what is shown, or has been quiet for long.
 * @param {Status} shown
 */
async function untilChanged(shown) {
  /** @param {WatchEvent} event */
  const isNews = (event) => event.revision !== shown.revision || event.stale !== shown.stale;
  const synced = await within(CONNECT_MS, (signal) =>
    watchUntil({ selector: NOTHING }, (it) => it.type === "Synced", signal),
  );
  if (isNews(synced)) return;
  await within(QUIET_MS, (signal) =>
    watchUntil({ cursor: synced.cursor, changesOnly: true }, isNews, signal).catch((error) => {
      if (!signal.aborted) throw error;
    }),
  );
}

/**
 * Runs for as long as the tab is open.
 * @param {() => Promise<Status>} refresh
 * @param {(error: unknown) => Promise<void>} fail The next attempt waits for it.
 */
export async function follow(refresh, fail) {
  for (let failures = 0; ; ) {
    try {
      const began = performance.now();
      const shown = await refresh();
      failures = 0;
      await sleep(Math.min(QUIET_MS, Math.max(MIN_REST_MS, REST_FACTOR * (performance.now() - began))));
      await untilChanged(shown);
    } catch (error) {
      await fail(error);
      await sleep(Math.min(MAX_RETRY_MS, 250 * 2 ** failures++));
    }
    await untilVisible();
  }
}
