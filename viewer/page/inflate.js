// Unpacks one block of the page's data.

/** @param {string} base64 Of a zlib stream. */
export async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  // A Blob or a Response would take the bytes through other tasks and processes.
  const { readable, writable } = new DecompressionStream("deflate");
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  // The reader gets any error too.
  Promise.all([writer.write(packed), writer.close()]).catch(() => {});
  /** @type {Uint8Array[]} */
  const parts = [];
  for (let part; !(part = await reader.read()).done;) parts.push(part.value);
  const bytes = new Uint8Array(parts.reduce((sum, { length }) => sum + length, 0));
  parts.reduce((at, part) => (bytes.set(part, at), at + part.length), 0);
  return bytes;
}

/** @param {string} base64 */
export async function inflateJson(base64) {
  return JSON.parse(new TextDecoder().decode(await inflate(base64)));
}
