// A Muse behind Web Bluetooth, as far as muse-js uses it. `muse.send` notifies one packet.

const device = Object.assign(new EventTarget(), { name: "Muse-TEST" });
const characteristics = new Map();
const service = {
  device,
  async getCharacteristic(uuid) {
    const characteristic = Object.assign(new EventTarget(), {
      service,
      async startNotifications() {},
      async writeValue(bytes) {
        muse.commands.push(new TextDecoder().decode(bytes.subarray(1)).trim());
      },
    });
    characteristics.set(uuid.slice(0, 8), characteristic);
    return characteristic;
  },
};
device.gatt = { device, connect: async () => device.gatt, getPrimaryService: async () => service };
Object.defineProperty(navigator, "bluetooth", { value: { requestDevice: async () => device } });

window.muse = {
  commands: [],
  /** `codes` are twelve samples of 12 bits. */
  send(electrode, counter, codes) {
    const bytes = [counter >> 8, counter & 255];
    for (let i = 0; i < codes.length; i += 2) {
      bytes.push(codes[i] >> 4, ((codes[i] & 15) << 4) | (codes[i + 1] >> 8), codes[i + 1] & 255);
    }
    const characteristic = characteristics.get(`273e000${3 + electrode}`);
    characteristic.value = new DataView(new Uint8Array(bytes).buffer);
    characteristic.dispatchEvent(new Event("characteristicvaluechanged"));
  },
  disconnect: () => device.dispatchEvent(new Event("gattserverdisconnected")),
};
