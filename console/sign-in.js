// Asks for the caller's token.

import { token } from "./api.js";
import { h } from "./dom.js";
import { field, form, note, quiet } from "./parts.js";

/**
 * Resolves once a token is given. The next call shows whether it is good.
 * @param {HTMLElement} parent
 */
export function signIn(parent) {
  const wasRefused = token.get() !== null;
  token.forget();
  return new Promise((resolve) => {
    // A header can hold only these characters.
    const input = h("input", { type: "password", required: true, pattern: " *[!-~]+ *", autocomplete: "off" });
    const submit = () => resolve(token.set(input.value.trim()));
    const parts = [
      h("h1", {}, "Sign in"),
      wasRefused && note("bad", "Berth does not know that token."),
      field("Token", input),
      quiet("It is the one that you give the command line as BERTH_TOKEN. It is kept in this tab, until you close it."),
      h("button", { class: "primary" }, "Sign in"),
    ];
    parent.replaceChildren(form(submit, "card sign-in", parts));
    input.focus();
  });
}
