// Times, by the server's clock: a laptop whose clock is wrong must not count down to the wrong moment.

import { h } from "./dom.js";

let offset = 0;

/** @param {string} serverTime */
export function setClock(serverTime) {
  offset = Date.parse(serverTime) - Date.now();
}

export const now = () => Date.now() + offset;
/** @param {number} time */
export const iso = (time) => new Date(time).toISOString();
/** @param {number} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/**
 * In at most two units, such as "4m 10s".
 * @param {number} millis
 */
export function duration(millis) {
  const seconds = Math.round(Math.abs(millis) / 1000);
  const amounts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = amounts.findIndex((amount) => amount > 0);
  if (first < 0) return "0s";
  const parts = amounts.map((amount, index) => amount && `${amount}${"dhms"[index]}`);
  return parts
    .slice(first, first + 2)
    .filter(Boolean)
    .join(" ");
}

/** @param {number} time */
export function relative(time, from = now()) {
  if (Math.abs(time - from) < 1000) return "now";
  return time > from ? `in ${duration(time - from)}` : `${duration(time - from)} ago`;
}

/**
 * A relative time that counts by itself.
 * @param {string} time
 */
export const when = (time) =>
  h("time", { datetime: time, title: new Date(time).toString() }, relative(Date.parse(time)));

export function tick() {
  for (const element of document.querySelectorAll("time")) {
    const text = relative(Date.parse(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}
