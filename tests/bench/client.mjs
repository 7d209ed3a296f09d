// The container's side of the gateway scenarios. It prints one number, and uses the proxy if it has one.
//   ping PORT COUNT    the median milliseconds to connect, exchange a byte and close
//   down PORT BYTES    the seconds to receive that much
//   up PORT BYTES      the seconds to send that much
//   stream URL         the median milliseconds from the time in each line to its arrival
import { once } from "node:events";
import net from "node:net";

const [mode, target, amount] = process.argv.slice(2);

/** @param {number[]} samples */
function median(samples) {
  return samples.sort((a, b) => a - b)[samples.length >> 1];
}

/** The wall clock at which `performance.now()` is zero, more exactly than Node reports it. */
function timeOrigin() {
  let origin = 0;
  for (const end = performance.now() + 20; performance.now() < end;) {
    origin = Math.max(origin, Date.now() - performance.now());
  }
  return origin;
}

/** Connects to the benchmark's server and tells it the mode. */
async function connect() {
  const proxy = process.env.HTTPS_PROXY;
  const port = Number(proxy ? new URL(proxy).port : target);
  const socket = net.connect({ host: "127.0.0.1", port, noDelay: true });
  if (proxy) {
    socket.write(`CONNECT 127.0.0.1:${target} HTTP/1.1\r\nHost: 127.0.0.1:${target}\r\n\r\n`);
    const [reply] = await once(socket, "data");
    if (!String(reply).startsWith("HTTP/1.1 200")) throw new Error(String(reply));
  }
  socket.write(`${mode} ${amount}\n`);
  return socket;
}

/** @type {Record<string, () => Promise<number>>} */
const modes = {
  async ping() {
    const samples = [];
    while (samples.length < Number(amount)) {
      const start = performance.now();
      const socket = await connect();
      await once(socket, "data");
      socket.destroy();
      samples.push(performance.now() - start);
    }
    return median(samples);
  },

  async down() {
    const socket = await connect();
    const start = performance.now();
    await once(socket.resume(), "end");
    if (socket.bytesRead < Number(amount)) throw new Error("the download was cut short");
    return (performance.now() - start) / 1000;
  },

  async up() {
    const socket = await connect();
    const start = performance.now();
    const block = Buffer.alloc(1 << 20);
    for (let sent = 0; sent < Number(amount); sent += block.length) {
      if (!socket.write(block)) await once(socket, "drain");
    }
    await once(socket, "data");
    return (performance.now() - start) / 1000;
  },

  async stream() {
    const origin = timeOrigin();
    const response = await fetch(target, { headers: { "x-api-key": process.env.TOKEN ?? "" } });
    if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
    const samples = [];
    for await (const chunk of response.body) {
      const now = origin + performance.now();
      samples.push(now - 1000 * parseFloat(Buffer.from(chunk).toString()));
    }
    return median(samples);
  },
};

console.log(await modes[mode]());
process.exit();
