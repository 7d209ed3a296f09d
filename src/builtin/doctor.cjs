// @ts-check
// The inside of `ramekin doctor`: tries what stdin asks for, and prints what it found.
"use strict";

const fs = require("node:fs");
const net = require("node:net");

/** @type {{ paths: { read: string, write: string | null }[], port: number | null, copy: string | null }} */
const asked = JSON.parse(fs.readFileSync(0, "utf8"));

/**
 * @param {{ read: string, write: string | null }} path
 * @returns {{ size: number | null, error: string | null }}
 */
function look({ read, write }) {
  let size = null;
  try {
    const found = fs.lstatSync(read);
    size = found.isFile() ? found.size : 0;
    if (write) fs.copyFileSync(read, write);
    else if (found.isFile()) fs.closeSync(fs.openSync(read, "r"));
    return { size, error: null };
  } catch (error) {
    return { size, error: /** @type {NodeJS.ErrnoException} */ (error).code ?? "" };
  }
}

/**
 * @param {number} port
 * @returns {Promise<string>} What the host's port said.
 */
function call(port) {
  return new Promise((resolve) => {
    let heard = "";
    const socket = net.connect(port, "127.0.0.1");
    socket.setTimeout(20_000, () => socket.destroy());
    socket.on("data", (bytes) => (heard += bytes));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => resolve(heard));
  });
}

/**
 * Writes a file in the copy, and waits for the host to answer with another.
 * @param {string} directory
 * @param {string} name
 * @returns {Promise<number | null>} How many milliseconds that took.
 */
async function ping(directory, name) {
  const start = Date.now();
  if (!fs.existsSync(directory)) return null;
  fs.writeFileSync(`${directory}/ping-${name}`, "");
  while (!fs.existsSync(`${directory}/pong-${name}`)) {
    if (Date.now() - start > 20_000) return null;
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
  return Date.now() - start;
}

async function main() {
  const heard = asked.port === null ? "" : await call(asked.port);
  // The first one also waits for the session to start watching.
  let trip = asked.copy === null ? null : await ping(asked.copy, "first");
  if (asked.copy !== null && trip !== null) trip = await ping(asked.copy, "second");
  console.log(JSON.stringify({ paths: asked.paths.map(look), heard, round_trip: trip }));
}

main();
