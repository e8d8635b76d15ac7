// The shape of a heap page's data, as `src/heap.rs` writes it. Only the type checker reads this file.

/** @typedef {{ objects: number, bytes: number }} Amount */
/** @typedef {{ class: string, bytes: number, line: string | null, frames: string[] }} Site `line` is the nearest outside the JDK. */

/**
 * @typedef {object} Branch One object of the dominator tree, or several of a class that are held alike.
 * @property {number} above Its place in the list, where it comes earlier. The first branch is the whole heap.
 * @property {string} class
 * @property {boolean} isOwn The class is not the JDK's.
 * @property {string} via The reference that leads to it.
 * @property {number} count
 * @property {number} objects All that they retain.
 * @property {number} bytes
 * @property {number} ownBytes Theirs, with the nodes and tables of a collection.
 * @property {string} [id]
 * @property {string} [value]
 * @property {string[]} [path] From a root, for the largest owners.
 */

/**
 * @typedef {object} Suspect
 * @property {string} class
 * @property {number} count
 * @property {number} bytes
 * @property {number | null} branch
 * @property {string[]} path
 * @property {(Amount & { name: string })[]} contents
 * @property {Site[]} sites
 */

/** @typedef {Amount & { name: string, retained: number }} ClassRow */
/** @typedef {{ kind: string, class: string, count: number, bytes: number, heldBy: string, value?: string, frames: string[] }} Waste */
/** @typedef {{ class: string, bytes: number, value?: string }} Local */
/** @typedef {{ name: string, class: string, bytes: number, frames: { name: string, locals: Local[] }[] }} HeapThread */

/**
 * @typedef {object} HeapData
 * @property {string} title
 * @property {boolean} hasValues
 * @property {string[]} warnings
 * @property {Amount} whole
 * @property {Amount} reachable
 * @property {"exact" | "estimated" | null} sites
 * @property {Suspect[]} suspects
 * @property {{ class: string, reason: string, bytes: number, path: string[] }[]} loaders Those that should have died.
 * @property {number} loaderCount
 * @property {Branch[]} branches
 * @property {ClassRow[]} classes
 * @property {number} classCount Of which the page may have only the largest. Likewise for threads.
 * @property {Waste[] | null} waste Null if the dump has no values.
 * @property {{ kind: string, bytes: number }[]} wasteKinds
 * @property {HeapThread[]} threads
 * @property {number} threadCount
 */

export {};
