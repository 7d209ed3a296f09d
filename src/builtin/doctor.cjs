// @ts-check
// The inside of `ramekin doctor`: tries what stdin asks for, and prints what it found.
"use strict";

const fs = require("node:fs");
const net = require("node:net");

/** @type {{ paths: { read: string, write: string | null }[], port: number | null }} */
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

async function main() {
  const heard = asked.port === null ? "" : await call(asked.port);
  console.log(JSON.stringify({ paths: asked.paths.map(look), heard }));
}

main();
