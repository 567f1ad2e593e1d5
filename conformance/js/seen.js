// What this connection was shown, which gives an update its base (UPDATE-8, REV-2).

export class Seen {
  #kept = new Map();
  #bases = new Map();
  #latest = new Map();
  /** The text that this connection last appended to each memory (UPDATE-4). */
  appends = new Map();

  /** `how` is "full", "listed", or neither for a version that sets no base. */
  note(version, how) {
    const versions = this.#kept.get(version.id) ?? new Map();
    this.#kept.set(version.id, versions.set(version.revision, version));
    if (how === "full" || (how === "listed" && !this.#bases.has(version.id))) this.#bases.set(version.id, version);
    if (how) this.#latest.set(version.id, version);
  }

  kept(id, revision) {
    return this.#kept.get(id)?.get(revision);
  }

  /** The versions that were first shown before this one. */
  before({ id, revision }) {
    const versions = [...this.#kept.get(id).values()];
    return versions.slice(0, versions.findIndex((version) => version.revision === revision));
  }

  /** Taken as a request arrives, so that later replies do not count. */
  bases() {
    return new Map(this.#bases);
  }

  /** The same, for the fields that a list shows too. */
  latest() {
    return new Map(this.#latest);
  }
}
