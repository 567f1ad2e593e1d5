// Live credentials (SAFE-1).
import { Refusal } from "./errors.js";

const CREDENTIAL = /gh[pousr]_[A-Za-z0-9]{36}|AKIA[A-Z0-9]{16}|-----BEGIN [A-Z ]*PRIVATE KEY-----(?:(?!-----)[^]){0,200}?[A-Za-z0-9+/]{40,}/g;
const PLACEHOLDER = /EXAMPLE|(\w)\1{15}$/;

/** Whether a version has a credential that the one before it did not. */
export function addsCredential(before, after) {
  const found = after.bytes.toString().match(CREDENTIAL) ?? [];
  return found.some((text) => !PLACEHOLDER.test(text) && !before?.bytes.includes(text));
}

export function expectNoCredential(before, after) {
  if (addsCredential(before, after)) {
    throw new Refusal("secret_detected", "The text looks like a live credential. Say where it is kept instead.");
  }
}
