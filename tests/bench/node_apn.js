// node_apn.js PORT KEYS TOKEN COUNT: sends to loopback with @parse/node-apn; prints the seconds.
'use strict';
const apn = require('@parse/node-apn');
const fs = require('fs');

const [port, keys, token, count] = process.argv.slice(2);
const IN_FLIGHT = 500;
const provider = new apn.Provider({
    address: '127.0.0.1', port: +port,
    manageChannelsAddress: '127.0.0.1', manageChannelsPort: +port,
    ca: fs.readFileSync(`${keys}/server.pem`),
    token: {key: fs.readFileSync(`${keys}/apns.p8`), keyId: 'KEY4567890', teamId: 'TEAM567890'},
});
const note = new apn.Notification({alert: 'Hi', topic: 'com.example.app', pushType: 'alert'});
let next = 1;

async function sendUpTo(last) {
    while (next <= last) {
        next++;
        const {failed} = await provider.send(note, token);
        if (failed.length)
            throw new Error(JSON.stringify(failed[0]));
    }
}

(async () => {
    const start = performance.now();
    await sendUpTo(1); // a new connection allows one stream
    await Promise.all(Array.from({length: IN_FLIGHT}, () => sendUpTo(+count)));
    console.log((performance.now() - start) / 1000);
    process.exit(0);
})();
